// The host process: the out-of-line members of the headers, and the server for the requests of protocol.py.
// Usage: PROGRAM SOCKET_DESCRIPTOR TIMEOUT_MICROSECONDS

#include <cxxabi.h>
#include <execinfo.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "ascsim_host/generated_runtime.h"
#include "ascsim_host/logging.h"
#include "ascsim_host/template_argument.h"
#include "ascsim_host/tiling_data.h"

using namespace ascsim::host;

// Messages

namespace {

int socket_descriptor;
int64_t timeout_microseconds;

void SendMessage(const void* data, int64_t size)
{
    if (write(socket_descriptor, data, size) != size) _exit(1);
}

// A message is its byte count, then 8-byte words. A string is its length, then its bytes padded to a word.
struct Writer {
    std::vector<int64_t> words{0};
    explicit Writer(Reply kind) { WriteInteger(int64_t(kind)); }
    void WriteInteger(int64_t value) { words.push_back(value); }
    void WriteBytes(const void* data, size_t size)
    {
        WriteInteger(size);
        size_t start = words.size();
        words.resize(start + (size + 7) / 8);
        memcpy(words.data() + start, data, size);
    }
    void WriteString(const std::string& text) { WriteBytes(text.data(), text.size()); }
    void Send() { words[0] = 8 * (words.size() - 1), SendMessage(words.data(), 8 * words.size()); }
};

struct Reader {
    std::vector<int64_t> words;
    size_t position = 0;
    Reader()
    {
        int64_t size;
        Receive(&size, sizeof size);
        words.resize(size / 8);
        Receive(words.data(), size);
    }
    static void Receive(void* data, size_t size)
    {
        for (ssize_t count; size; size -= count, data = static_cast<char*>(data) + count)
            if ((count = read(socket_descriptor, data, size)) <= 0) _exit(0);
    }
    int64_t ReadInteger() { return words[position++]; }
    // Returns null for a length of -1. A string includes its terminator.
    char* ReadBytes()
    {
        int64_t size = ReadInteger();
        char* data = reinterpret_cast<char*>(words.data() + position);
        position += (size + 7) / 8;
        return size < 0 ? nullptr : data;
    }
};

// Sends the call stack and exits. It allocates nothing, because the heap may be corrupt.
[[noreturn]] void SendFailure(Reply kind, int signal_number, const char* text)
{
    static struct { int64_t size, kind, signal_number, text_size; char text[1024]; int64_t frames_size; void* frames[64]; } message;
    message = {sizeof message - 8, int64_t(kind), signal_number, sizeof message.text, {}, sizeof message.frames, {}};
    strncpy(message.text, text, sizeof message.text);
    backtrace(message.frames, std::size(message.frames));
    SendMessage(&message, sizeof message);
    fflush_unlocked(stdout);
    _exit(1);
}

void SetTimer(int64_t microseconds)
{
    itimerval timer{{}, {microseconds / 1000000, microseconds % 1000000}};
    setitimer(ITIMER_REAL, &timer, nullptr);
}

void HandleTermination()
{
    if (!std::current_exception()) abort();
    try {
        throw;
    } catch (const std::exception& exception) {
        SendFailure(Reply::EXCEPTION, 0, exception.what());
    } catch (...) {
        SendFailure(Reply::EXCEPTION, 0, abi::__cxa_current_exception_type()->name());
    }
}

// Runs before the operator's static initializers, which can fail too.
__attribute__((constructor(101))) void InstallHandlers(int, char** arguments)
{
    socket_descriptor = atoi(arguments[1]);
    timeout_microseconds = atoll(arguments[2]);
    void* frame;
    backtrace(&frame, 1); // the first call loads the unwinder
    static char signal_stack[1 << 17];
    stack_t stack{signal_stack, 0, sizeof signal_stack};
    sigaltstack(&stack, nullptr);
    struct sigaction action {};
    action.sa_handler = [](int number) { SendFailure(Reply::SIGNAL, number, ""); };
    action.sa_flags = SA_ONSTACK;
    sigset_t empty_set;
    sigemptyset(&empty_set);
    sigprocmask(SIG_SETMASK, &empty_set, nullptr);
    for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGALRM}) sigaction(number, &action, nullptr);
    std::set_terminate(HandleTermination);
    SetTimer(timeout_microseconds);
}

} // namespace

void ascsim::host::FailUnsupported(const char* feature) { SendFailure(Reply::UNSUPPORTED, 0, feature); }

extern "C" int32_t CheckLogLevel(int32_t, int32_t level) { return level >= DLOG_ERROR; }

extern "C" void DlogRecord(int32_t module, int32_t level, const char* format, ...)
{
    if (!CheckLogLevel(module, level)) return;
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    Writer message(Reply::LOG);
    message.WriteString(text);
    message.Send();
}

extern "C" void ascsim_call_tiling_library(const char* name, const int64_t* arguments, size_t argument_count, int64_t* results)
{
    Writer message(Reply::LIBRARY_CALL);
    message.WriteString(name);
    message.WriteBytes(arguments, 8 * argument_count);
    message.Send();
    Reader reply;
    if (const char* error = reply.ReadBytes()) SendFailure(Reply(reply.ReadInteger()), 0, error);
    for (int64_t count = reply.ReadInteger(); count--;) *results++ = reply.ReadInteger();
}

// Namespace ge

const std::vector<int64_t> ge::UNKNOWN_SHAPE{-1}, ge::UNKNOWN_RANK{-2}, ge::DUMMY_SHAPE{-3};

int ge::GetSizeByDataType(DataType type)
{
    for (auto& entry : DATA_TYPES) if (entry.value == type) return entry.size;
    return -1;
}

int64_t ge::GetSizeInBytes(int64_t count, DataType type)
{
    int size = GetSizeByDataType(type);
    if (count < 0 || size < 0) return -1;
    return size > kDataTypeSizeBitOffset ? (count * (size - kDataTypeSizeBitOffset) + 7) / 8 : count * size;
}

const char* ge::GetFormatName(Format format)
{
    for (auto& entry : FORMATS) if (entry.value == GetPrimaryFormat(format)) return entry.name;
    return "UNKNOWN";
}

std::string ge::TypeUtils::FormatToSerialString(Format format) { return GetFormatName(format); }

std::string ge::TypeUtils::DataTypeToSerialString(DataType type)
{
    for (auto& entry : DATA_TYPES) if (entry.value == type) return entry.name;
    return "UNDEFINED";
}

ge::DataType ge::TypeUtils::SerialStringToDataType(const std::string& name)
{
    for (auto& entry : DATA_TYPES) if (name == entry.name) return DataType(entry.value);
    return DT_UNDEFINED;
}

ge::Format ge::TypeUtils::SerialStringToFormat(const std::string& name)
{
    for (auto& entry : FORMATS) if (name == entry.name) return Format(entry.value);
    return FORMAT_RESERVED;
}

bool ge::TypeUtils::GetDataTypeLength(DataType type, uint32_t& length)
{
    int size = GetSizeByDataType(type);
    return size > 0 && (length = size);
}

// Namespace gert

int64_t gert::Shape::GetShapeSize() const
{
    int64_t size = 1;
    for (size_t index = 0; index < GetDimNum(); ++index) if (ge::MulOverflow(size, GetDim(index), size)) return kInvalidDimValue;
    return size;
}

gert::ExpandDimsType::ExpandDimsType(const char* pattern)
{
    if (!pattern || strlen(pattern) > kMaxExpandSize) return;
    for (; pattern[size_]; ++size_) if (pattern[size_] == '1') SetExpandIndex(size_);
}

ge::graphStatus gert::ExpandDimsType::Expand(const Shape& shape, Shape& expanded) const
{
    if (shape.GetDimNum() == size_) return expanded = shape, ge::GRAPH_SUCCESS;
    expanded.SetScalar();
    for (size_t index = 0, used_count = 0; index < size_ || used_count < shape.GetDimNum(); ++index) {
        bool is_inserted = index < size_ && IsExpandIndex(index);
        if (!is_inserted && used_count == shape.GetDimNum()) return ge::GRAPH_FAILED;
        expanded.AppendDim(is_inserted ? 1 : shape[used_count++]);
    }
    return ge::GRAPH_SUCCESS;
}

gert::Tensor::Tensor(const StorageShape& shape, const StorageFormat& format, TensorPlacement placement, ge::DataType type, TensorAddress address, std::nullptr_t)
    : shape_(shape), data_(address, nullptr, ge::GetSizeInBytes(GetShapeSize(), type), placement)
{
    MutableFormat() = format;
    SetDataType(type);
}

std::unique_ptr<uint8_t[]> gert::TilingData::CreateCap(size_t capacity)
{
    std::unique_ptr<uint8_t[]> memory(new uint8_t[sizeof(TilingData) + capacity]());
    reinterpret_cast<TilingData*>(memory.get())->Init(capacity, memory.get() + sizeof(TilingData));
    return memory;
}

void* gert::TilingData::Expand(size_t size)
{
    if (size_ > capacity_ || size > capacity_ - size_) return nullptr;
    size_ += size;
    return static_cast<char*>(data_) + size_ - size;
}

gert::Tensor* TensorTable::GetTensor(size_t index) const { return index < tensors.size() ? const_cast<gert::Tensor*>(&tensors[index]) : nullptr; }

gert::Tensor* TensorTable::GetTensor(size_t ir_index, size_t list_index) const
{
    auto* info = GetInstances(ir_index);
    return info && list_index < info->GetInstanceNum() ? GetTensor(info->GetInstanceStart() + list_index) : nullptr;
}

gert::AnchorInstanceInfo* TensorTable::GetInstances(size_t ir_index) const
{
    return ir_index < instances.size() ? const_cast<gert::AnchorInstanceInfo*>(&instances[ir_index]) : nullptr;
}

// Registries. They are linked lists, which need no dynamic initialization.

namespace {
struct Registration {
    Registration* next;
    std::string type;
    Implementation implementation;
    std::function<ops::OpDef(const char*)> create_definition;
}* registrations;

struct ConfigRegistration {
    ConfigRegistration* next;
    const char *type, *soc;
    ops::OpAICoreConfig (*create)();
}* config_registrations;

Registration& GetRegistration(const char* type)
{
    for (auto* entry = registrations; entry; entry = entry->next) if (entry->type == type) return *entry;
    return *(registrations = new Registration{registrations, type, {}, nullptr});
}
} // namespace

Implementation& ascsim::host::GetImplementation(const char* type) { return GetRegistration(type).implementation; }
int ops::OpDefFactory::OpDefRegister(const char* type, std::function<OpDef(const char*)> create) { return GetRegistration(type).create_definition = create, 0; }

int ascsim::host::RegisterConfig(const char* type, const char* soc, ops::OpAICoreConfig (*create)())
{
    return config_registrations = new ConfigRegistration{config_registrations, type, soc, create}, 0;
}

gert::OpImplRegisterV2& gert::OpImplRegisterV2::InferOutDataTypeSameWithFirstInput()
{
    return InferDataType([](InferDataTypeContext* context) {
        for (size_t index = 0; index < context->GetComputeNodeOutputNum(); ++index) context->SetOutputDataType(index, context->GetInputDataType(0));
        return ge::GRAPH_SUCCESS;
    });
}

// Recording of definitions

std::string ascsim::host::ToJson(int64_t value) { return std::to_string(value); }

std::string ascsim::host::ToJson(float value)
{
    if (!std::isfinite(value)) return value > 0 ? "Infinity" : value < 0 ? "-Infinity" : "NaN";
    char text[32];
    return snprintf(text, sizeof text, "%.17e", value), text;
}

std::string ascsim::host::ToJson(const char* text)
{
    if (!text) return "null";
    std::string quoted = "\"";
    for (; *text; quoted += *text++) if (*text == '"' || *text == '\\') quoted += '\\';
    return quoted + '"';
}

std::string ascsim::host::ToJson(const ops::ScalarVar& value)
{
    bool is_float = value.scalar_type == ops::ScalarType::FLOAT32 || value.scalar_type == ops::ScalarType::FLOAT16;
    return is_float ? ToJson(value.scalar_num.value_f32) : ToJson(value.scalar_num.value_i64);
}

void Recorder::Record(const char* method, std::initializer_list<std::string> arguments)
{
    calls_ += ",[" + ToJson(method);
    for (auto& argument : arguments) calls_ += "," + argument;
    calls_ += "]";
}

Recorder& Recorder::FindOrAddChild(const char* method, const char* name)
{
    std::string key = ToJson(method) + "," + ToJson(name);
    for (auto& child : children_) if (child.key_ == key) return child;
    children_.emplace_back().key_ = key;
    return children_.back();
}

std::string Recorder::Serialize() const
{
    std::string calls = calls_;
    for (auto& child : children_) calls += ",[" + child.key_ + "," + child.Serialize() + "]";
    return "[" + calls.erase(0, 1) + "]";
}

// Tiling structs and keys

size_t optiling::TilingDef::AddField(const void* member, size_t size, size_t alignment, bool is_struct)
{
    size_t offset = (size_ + alignment - 1) / alignment * alignment;
    fields_.push_back({size_t(static_cast<const char*>(member) - reinterpret_cast<char*>(this)), offset, size, is_struct});
    size_ = offset + size;
    return offset;
}

void optiling::TilingDef::SaveToBuffer(void* buffer, size_t capacity) const
{
    if (capacity < GetDataSize()) {
        return DlogRecord(0, DLOG_ERROR, "%s::SaveToBuffer: capacity (%zu bytes) is less than the data size (%zu bytes)", class_name_, capacity, GetDataSize());
    }
    if (buffer_) return void(memmove(buffer, buffer_, GetDataSize()));
    memset(buffer, 0, GetDataSize());
    for (auto& field : fields_) {
        const char* member = reinterpret_cast<const char*>(this) + field.member_offset;
        char* destination = static_cast<char*>(buffer) + field.offset;
        if (field.is_struct) reinterpret_cast<const TilingDef*>(member)->SaveToBuffer(destination, field.size);
        else memcpy(destination, member, field.size);
    }
}

void optiling::TilingDef::LoadFromBuffer(const void* buffer)
{
    for (auto& field : fields_) memcpy(reinterpret_cast<char*>(this) + field.member_offset, static_cast<const char*>(buffer) + field.offset, field.size);
    if (buffer_) memcpy(buffer_, buffer, size_);
}

void optiling::TilingDef::SetDataPtr(void* buffer)
{
    buffer_ = static_cast<char*>(buffer);
    for (auto& field : fields_)
        if (field.is_struct) reinterpret_cast<TilingDef*>(reinterpret_cast<char*>(this) + field.member_offset)->SetDataPtr(buffer_ + field.offset);
}

// Returns the index of `value` among the values of a UINT parameter, or INVALID_TILING_KEY.
static uint64_t FindValueIndex(std::initializer_list<uint64_t> declaration, uint64_t value)
{
    const uint64_t* next = declaration.begin();
    uint64_t index = 0;
    if (*next++ != ASCENDC_TPL_UI_LIST) {
        for (uint64_t range_count = *next++; range_count-- && declaration.end() - next >= 2; index += next[1] - next[0] + 1, next += 2)
            if (next[0] <= value && value <= next[1]) return index + value - next[0];
    }
    for (; next < declaration.end(); ++next, ++index) if (*next == value) return index;
    return INVALID_TILING_KEY;
}

uint64_t ascsim::host::EncodeTilingKey(std::initializer_list<TemplateParameter> parameters, std::initializer_list<uint64_t> arguments, const char* file, int line)
{
    uint64_t key = 0, shift = 0;
    for (size_t index = 0; index < parameters.size() && index < arguments.size(); ++index) {
        const TemplateParameter& parameter = parameters.begin()[index];
        uint64_t value = arguments.begin()[index], code = parameter.values.size() ? FindValueIndex(parameter.values, value) : value;
        if (code == INVALID_TILING_KEY || shift + parameter.bit_count > 64) {
            const char* reason = code == INVALID_TILING_KEY ? "is not in its ASCENDC_TPL_UINT_DECL" : "does not fit in a key of 64 bits";
            DlogRecord(0, DLOG_ERROR, "[%s:%d]template argument %s = %" PRIu64 " %s", file, line, parameter.name, value, reason);
            return INVALID_TILING_KEY;
        }
        key |= code << shift;
        shift += parameter.bit_count;
    }
    return key;
}

// Platform

bool fe::PlatFormInfos::GetPlatformRes(const std::string& label, const std::string& key, std::string& value)
{
    return resources_.count(label) && resources_[label].count(key) && (value = resources_[label][key], true);
}

bool fe::PlatFormInfos::GetPlatformRes(const std::string& label, Resources& values) { return resources_.count(label) && (values = resources_[label], true); }
void fe::PlatFormInfos::SetPlatformRes(const std::string& label, Resources& values) { resources_[label] = values; }

uint64_t fe::PlatFormInfos::GetNumber(const char* label, const char* key)
{
    std::string value;
    if (!GetPlatformRes(label, key, value)) FailUnsupported((std::string("the platform resource ") + label + "." + key).c_str());
    return strtoull(value.c_str(), nullptr, 10);
}

uint32_t fe::PlatFormInfos::GetCoreNumByType(const std::string& type)
{
    return GetNumber("SoCInfo", type == "VectorCore" || type == "MIX_VECTOR_CORE" ? "vector_core_cnt" : "ai_core_cnt");
}

void fe::PlatFormInfos::GetLocalMemSize(const LocalMemType& memory, uint64_t& size)
{
    if (size_t(memory) >= std::size(MEMORY_RESOURCES)) FailUnsupported("the size of CoreMemType::RESERVED");
    size = GetNumber(MEMORY_RESOURCES[size_t(memory)][0], MEMORY_RESOURCES[size_t(memory)][1]);
}

fe::PlatformInfoManager& fe::PlatformInfoManager::Instance()
{
    static PlatformInfoManager instance;
    return instance;
}

uint32_t fe::PlatformInfoManager::GetPlatformInfoWithOutSocVersion(PlatFormInfos& infos, OptionalInfos& optional)
{
    infos = platform;
    optional.core_count = platform.GetCoreNumByType("AiCore");
    return !platform.GetPlatformRes("version", "SoC_version", optional.soc_version);
}

uint32_t fe::PlatformInfoManager::GetPlatformInfoWithOutSocVersion(PlatformInfo& info, OptionalInfo& optional)
{
    auto get_size = [&](const char* key) { return platform.GetNumber("AICoreSpec", key); };
    info.soc_info = {platform.GetCoreNumByType("AiCore"), platform.GetCoreNumByType("VectorCore"), platform.GetNumber("SoCInfo", "l2_size")};
    info.ai_core_spec = {get_size("l0_a_size"), get_size("l0_b_size"), get_size("l0_c_size"), get_size("l1_size"), get_size("ub_size"), get_size("ubblock_size")};
    optional.ai_core_num = info.soc_info.ai_core_cnt;
    platform.GetPlatformRes("version", "Short_SoC_version", info.str_info.short_soc_version);
    return !platform.GetPlatformRes("version", "SoC_version", optional.soc_version);
}

uint32_t platform_ascendc::PlatformAscendC::CalcTschNumBlocks(uint32_t slice_count, uint32_t cube_count, uint32_t vector_count) const
{
    if (!cube_count || cube_count > vector_count) return slice_count;
    uint32_t ratio = vector_count / cube_count, block_count = (slice_count + ratio - 1) / ratio;
    return ratio == 2 && block_count > cube_count ? 0 : block_count;
}

platform_ascendc::PlatformAscendC* platform_ascendc::PlatformAscendCManager::GetInstance(const char*)
{
    static PlatformAscendC instance(&fe::PlatformInfoManager::Instance().platform);
    return &instance;
}

// Requests

namespace {

constexpr size_t MAX_WORKSPACE_COUNT = 16;

void ReadPlatform(Reader& request)
{
    auto& platform = fe::PlatformInfoManager::Instance().platform;
    for (int64_t label_count = request.ReadInteger(); label_count--;) {
        const char* label = request.ReadBytes();
        std::map<std::string, std::string> values;
        for (int64_t key_count = request.ReadInteger(); key_count--;) {
            std::string key = request.ReadBytes();
            values[key] = request.ReadBytes();
        }
        platform.SetPlatformRes(label, values);
    }
    platform.SetCoreNumByCoreType("VectorCore");
}

void WriteDefinitions(Writer& reply)
{
    for (auto* entry = registrations; entry; entry = entry->next) {
        if (!entry->create_definition) continue;
        const char* type = entry->type.c_str();
        ops::OpDef definition = entry->create_definition(type);
        for (auto* config = config_registrations; config; config = config->next)
            if (entry->type == config->type) definition.AICore().AddConfig(config->soc, config->create());
        definition.Record("AICore", {definition.AICore().Serialize()});
        reply.WriteString(type);
        reply.WriteString(definition.Serialize());
        const Implementation& functions = entry->implementation;
        for (int64_t word : {int64_t(functions.infer_dtype), int64_t(functions.infer_shape), int64_t(functions.parse), int64_t(functions.tiling),
                             int64_t(functions.value_dependent_inputs), int64_t(functions.compute_dependent_outputs)})
            reply.WriteInteger(word);
    }
}

void ReadTensors(Reader& request, TensorTable& table)
{
    for (int64_t position_count = request.ReadInteger(); position_count--;) {
        int64_t tensor_count = request.ReadInteger();
        table.instances.push_back({uint32_t(table.tensors.size()), uint32_t(tensor_count)});
        while (tensor_count--) {
            auto type = ge::DataType(request.ReadInteger());
            auto origin_format = ge::Format(request.ReadInteger()), format = ge::Format(request.ReadInteger());
            gert::StorageShape shapes;
            for (gert::Shape* shape : {&shapes.MutableOriginShape(), &shapes.MutableStorageShape()})
                for (int64_t rank = request.ReadInteger(); rank--;) shape->AppendDim(request.ReadInteger());
            void* data = request.ReadBytes();
            table.tensors.push_back({shapes, {origin_format, format, {}}, data ? gert::kOnHost : gert::kOnDeviceHbm, type, data});
        }
    }
}

void RunTiling(Reader& request, gert::ComputeNodeInfo& node, const Implementation& functions, Writer& reply)
{
    TilingState state;
    state.platform = &fe::PlatformInfoManager::Instance().platform;
    state.deterministic_level = request.ReadInteger();
    size_t capacity = std::max<size_t>(request.ReadInteger(), functions.max_tiling_size);
    auto data = gert::TilingData::CreateCap(capacity), workspace_sizes = gert::ContinuousVector::Create<size_t>(MAX_WORKSPACE_COUNT);
    state.data = reinterpret_cast<gert::TilingData*>(data.get());
    state.workspace_sizes = reinterpret_cast<gert::ContinuousVector*>(workspace_sizes.get());
    if (functions.create_compile_info) state.compile_info = functions.create_compile_info();
    gert::TilingParseContext parse_context(&node, &state);
    gert::TilingContext context(&node, &state);
    UINT32 parse_status = functions.parse ? functions.parse(&parse_context) : ge::GRAPH_SUCCESS;
    reply.WriteInteger(parse_status);
    reply.WriteInteger(parse_status ? parse_status : functions.tiling(&context));
    if (state.compile_info) functions.delete_compile_info(state.compile_info);
    for (uint64_t word : std::initializer_list<uint64_t>{state.key, state.block_count, state.schedule_mode, state.local_memory_size, state.needs_atomic,
             state.grid_dim.x, state.grid_dim.y, state.grid_dim.z, state.block_dim.x, state.block_dim.y, state.block_dim.z, state.data->GetDataSize()})
        reply.WriteInteger(word);
    reply.WriteBytes(state.workspace_sizes->GetData(), 8 * context.GetWorkspaceNum());
    reply.WriteBytes(state.data->GetData(), std::min(capacity, state.data->GetDataSize()));
}

void RunFunction(Request kind, Reader& request, Writer& reply)
{
    gert::ComputeNodeInfo node;
    node.type = node.name = request.ReadBytes();
    ReadTensors(request, node.inputs);
    ReadTensors(request, node.outputs);
    for (int64_t count = request.ReadInteger(); count--;) node.attributes.values.push_back(request.ReadBytes());
    const Implementation& functions = GetImplementation(node.type);
    for (const std::string& memory : functions.private_attributes) node.attributes.values.push_back(const_cast<char*>(memory.c_str()));
    if (kind == Request::TILING) return RunTiling(request, node, functions, reply);
    gert::InferDataTypeContext dtype_context(&node);
    gert::InferShapeContext shape_context(&node);
    reply.WriteInteger(kind == Request::INFER_DTYPES ? functions.infer_dtype(&dtype_context) : functions.infer_shape(&shape_context));
    for (auto& tensor : node.outputs.tensors) {
        const gert::Shape& shape = tensor.GetOriginShape();
        reply.WriteInteger(tensor.GetDataType());
        reply.WriteBytes(&shape[0], 8 * std::min(shape.GetDimNum(), gert::Shape::kMaxDimNum));
    }
}

} // namespace

int main()
{
    for (;;) {
        SetTimer(0);
        Reader request;
        SetTimer(timeout_microseconds);
        Writer reply(Reply::RESULT);
        auto kind = Request(request.ReadInteger());
        if (kind == Request::START) ReadPlatform(request), WriteDefinitions(reply);
        else RunFunction(kind, request, reply);
        fflush(stdout);
        reply.Send();
    }
}
