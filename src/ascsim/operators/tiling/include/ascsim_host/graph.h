// Namespace ge: element types, formats, strings and the graph-time tensor descriptions.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "ascsim_host/generated_enums.h"

// Host code names these in using-directives.
namespace AscendC {}
namespace optiling {}

#define GE_FUNC_VISIBILITY
#define GE_FUNC_HOST_VISIBILITY
#define GE_FUNC_DEV_VISIBILITY

namespace ascsim::host {
// Ends the request with an `unsupported` error that names `feature`.
[[noreturn]] void FailUnsupported(const char* feature);
} // namespace ascsim::host

// Declares a member that accepts any arguments and fails when it is called.
#define ASCSIM_UNSUPPORTED(Result, Class, name) \
    template <class... Arguments> Result name(Arguments&&...) const { ::ascsim::host::FailUnsupported(#Class "::" #name); }

namespace ge {

using char_t = char;
using float32_t = float;
using float64_t = double;
using vector_bit_t = std::vector<bool>;
using Status = uint32_t;
constexpr Status SUCCESS = 0, FAILED = 0xFFFFFFFF;
constexpr int64_t SHAPE_RANGE_LOWER_LIMIT = 0, UNKNOWN_DIM = -1, UNKNOWN_DIM_NUM = -2;
extern const std::vector<int64_t> UNKNOWN_SHAPE, UNKNOWN_RANK, DUMMY_SHAPE;
constexpr int32_t kDataTypeSizeBitOffset = 1000;
constexpr uint32_t kBitNumOfOneByte = 8, kBitThreeBytes = 24;

struct StringHead { int64_t addr, len; };
struct TensorDescInfo { Format format_ = FORMAT_RESERVED; DataType dataType_ = DT_UNDEFINED; };

// A type narrower than a byte gives kDataTypeSizeBitOffset plus its bit count.
int GetSizeByDataType(DataType type);
int64_t GetSizeInBytes(int64_t count, DataType type);
const char* GetFormatName(Format format);

// Bits 0-7 of a format are the primary format, bits 8-23 the subformat and bits 24-27 the C0 code.
inline int32_t GetPrimaryFormat(int32_t format) { return format & 0xFF; }
inline int32_t GetSubFormat(int32_t format) { return format >> 8 & 0xFFFF; }
inline int32_t GetC0Format(int32_t format) { return format >> 24 & 0xF; }
inline bool HasSubFormat(int32_t format) { return GetSubFormat(format); }
inline bool HasC0Format(int32_t format) { return GetC0Format(format); }
inline int64_t GetC0Value(int32_t format) { return HasC0Format(format) ? 1 << (GetC0Format(format) - 1) : -1; }
inline int32_t GetFormatFromSub(int32_t primary, int32_t sub) { return (primary & 0xFF) | (sub & 0xFFFF) << 8; }
inline int32_t GetFormatFromC0(int32_t format, int32_t c0) { return (format & 0xFFFFFF) | (c0 & 0xF) << 24; }
inline int32_t GetFormatFromSubAndC0(int32_t primary, int32_t sub, int32_t c0) { return GetFormatFromC0(GetFormatFromSub(primary, sub), c0); }

template <class A, class B, class R> bool AddOverflow(A a, B b, R& result) { return __builtin_add_overflow(a, b, &result); }
template <class A, class B, class R> bool MulOverflow(A a, B b, R& result) { return __builtin_mul_overflow(a, b, &result); }
template <class T> struct IntegerChecker {
    template <class U> static bool Compat(U value) { T result; return !AddOverflow(value, 0, result); }
};

class AscendString {
public:
    AscendString() = default;
    AscendString(const char* text) : text_(text ? text : "") {}
    AscendString(const char* text, size_t length) : text_(text, length) {}
    const char* GetString() const { return text_.c_str(); }
    size_t GetLength() const { return text_.size(); }
    size_t Find(const AscendString& other) const { return text_.find(other.text_); }
    size_t Hash() const { return std::hash<std::string>()(text_); }
#define ASCSIM_COMPARE(op) bool operator op(const AscendString& other) const { return text_ op other.text_; }
    ASCSIM_COMPARE(==) ASCSIM_COMPARE(!=) ASCSIM_COMPARE(<) ASCSIM_COMPARE(>) ASCSIM_COMPARE(<=) ASCSIM_COMPARE(>=)
#undef ASCSIM_COMPARE
private:
    std::string text_;
};

struct TypeUtils {
    static std::string DataTypeToSerialString(DataType type);
    static DataType SerialStringToDataType(const std::string& name);
    static std::string FormatToSerialString(Format format);
    static Format SerialStringToFormat(const std::string& name);
    static bool GetDataTypeLength(DataType type, uint32_t& length);
    static Format DataFormatToFormat(const std::string& name) { return SerialStringToFormat(name); }
    static Format DataFormatToFormat(const AscendString& name) { return AscendStringToFormat(name); }
    static AscendString DataTypeToAscendString(DataType type) { return DataTypeToSerialString(type).c_str(); }
    static DataType AscendStringToDataType(const AscendString& name) { return SerialStringToDataType(name.GetString()); }
    static AscendString FormatToAscendString(Format format) { return FormatToSerialString(format).c_str(); }
    static Format AscendStringToFormat(const AscendString& name) { return SerialStringToFormat(name.GetString()); }
};

class Shape {
public:
    Shape() = default;
    explicit Shape(const std::vector<int64_t>& dims) : dims_(dims) {}
    size_t GetDimNum() const { return dims_.size() == 1 && dims_[0] == UNKNOWN_DIM_NUM ? 0 : dims_.size(); }
    int64_t GetDim(size_t index) const { return index < dims_.size() ? dims_[index] : 0; }
    graphStatus SetDim(size_t index, int64_t value) { return index < dims_.size() ? (dims_[index] = value, GRAPH_SUCCESS) : GRAPH_FAILED; }
    std::vector<int64_t> GetDims() const { return dims_; }
    int64_t GetShapeSize() const
    {
        int64_t size = !dims_.empty();
        for (int64_t dim : dims_) {
            if (dim < 0) return UNKNOWN_DIM;
            if (MulOverflow(size, dim, size)) return 0;
        }
        return size;
    }
private:
    std::vector<int64_t> dims_;
};

#define ASCSIM_PROPERTY(Type, Name, member) \
    Type Get##Name() const { return member; } \
    void Set##Name(const Type& value) { member = value; }

class TensorDesc {
public:
    TensorDesc() = default;
    explicit TensorDesc(Shape shape, Format format = FORMAT_ND, DataType type = DT_FLOAT) { Update(shape, format, type); }
    void Update(const Shape& shape, Format format = FORMAT_ND, DataType type = DT_FLOAT) { shape_ = shape, format_ = format, type_ = type; }
    ASCSIM_PROPERTY(Shape, Shape, shape_) ASCSIM_PROPERTY(Shape, OriginShape, origin_shape_)
    ASCSIM_PROPERTY(Format, Format, format_) ASCSIM_PROPERTY(Format, OriginFormat, origin_format_)
    ASCSIM_PROPERTY(DataType, DataType, type_) ASCSIM_PROPERTY(Placement, Placement, placement_)
    ASCSIM_PROPERTY(int64_t, Size, size_) ASCSIM_PROPERTY(int64_t, RealDimCnt, real_dim_count_)
    ASCSIM_PROPERTY(std::string, Name, name_)
    graphStatus GetName(AscendString& name) const { return name = name_.c_str(), GRAPH_SUCCESS; }
    ASCSIM_TENSOR_DESC_UNSUPPORTED
private:
    Shape shape_, origin_shape_;
    Format format_ = FORMAT_ND, origin_format_ = FORMAT_ND;
    DataType type_ = DT_FLOAT;
    Placement placement_ = kPlacementHost;
    int64_t size_ = 0, real_dim_count_ = 0;
    std::string name_;
};

// Only the graph compiler passes these, to callbacks that ascsim never calls, such as check_supported.
struct Tensor {
    template <class... Arguments> explicit Tensor(const Arguments&...) {}
    Tensor() = default;
    ASCSIM_TENSOR_UNSUPPORTED
};
struct Operator { ASCSIM_OPERATOR_UNSUPPORTED };
class AnyValue;

} // namespace ge

template <> struct std::hash<ge::AscendString> {
    size_t operator()(const ge::AscendString& text) const { return text.Hash(); }
};
