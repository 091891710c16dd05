// The BEGIN_TILING_DATA_DEF family. Each field is aligned to its size, and each struct to 8 bytes.
#pragma once

#include "ascsim_host/graph.h"

#ifdef ASCSIM_TILING_LAYOUTS

// The kernel's form of the structs. structs.py reads these records from the compiler's layout dump.
#define BEGIN_TILING_DATA_DEF(Name) struct ascsim_tiling_struct_##Name {}; struct alignas(8) Name {
#define TILING_DATA_FIELD_DEF(Type, name) Type name;
#define TILING_DATA_FIELD_DEF_ARR(Type, count, name) Type name[count];
#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) Type name;
#define REGISTER_TILING_DATA_CLASS(type, Name) struct ascsim_tiling_registration_##type { Name* data; };
namespace optiling { class TilingDef; }

#else

namespace optiling {

class TilingDef {
public:
    size_t GetDataSize() const { return (size_ + 7) / 8 * 8; }
    const char* GetTilingClassName() const { return class_name_; }
    void SaveToBuffer(void* buffer, size_t capacity) const;
    void LoadFromBuffer(const void* buffer); // not the vendor's; for a struct that contains no struct
    // From then on, setters write to `buffer`.
    void SetDataPtr(void* buffer);
    ASCSIM_UNSUPPORTED(void, optiling::TilingDef, GetFieldInfo)
protected:
    explicit TilingDef(const char* class_name) : class_name_(class_name) {}
    // These return the field's offset in the tiling data.
    size_t AddField(const void* member, size_t size, size_t alignment, bool is_struct = false);
    size_t AddStruct(const TilingDef& member) { return AddField(&member, member.GetDataSize(), 8, true); }
    template <class T> T* GetStorage(T* member, size_t offset) const
    {
        return reinterpret_cast<T*>(buffer_ ? buffer_ + offset : reinterpret_cast<char*>(member) + source_.distance);
    }
private:
    // `member_offset` is relative to this object, so that it stays valid in a copy.
    struct Field { size_t member_offset, offset, size; bool is_struct; };
    std::vector<Field> fields_;
    const char* class_name_;
    size_t size_ = 0;
    char* buffer_ = nullptr;
    // The vendor's assignment copies a data pointer, so after `a = b` the setters of `a` also change `b`.
    struct Source {
        intptr_t distance = 0; // from this object to the one that was assigned to it
        Source() = default;
        Source(const Source&) {}
        Source& operator=(Source&&) { return distance = 0, *this; }
        Source& operator=(const Source& other) { return distance = intptr_t(&other) + other.distance - intptr_t(this), *this; }
    } source_;
};

} // namespace optiling

#define BEGIN_TILING_DATA_DEF(Name) \
    class Name : public ::optiling::TilingDef { \
    public: \
        Name() : TilingDef(#Name) {} \
        explicit Name(void* buffer) : Name() { if (buffer) SetDataPtr(buffer); }
#define TILING_DATA_FIELD_DEF(Type, name) \
    void set_##name(Type value) { name##_ = *GetStorage(&name##_, name##_offset_) = value; } \
    Type get_##name() const { return name##_; } \
    Type name##_{}; \
    size_t name##_offset_ = AddField(&name##_, sizeof(Type), alignof(Type));
#define TILING_DATA_FIELD_DEF_ARR(Type, count, name) \
    void set_##name(const Type* values) { memmove(name##_, memmove(get_##name(), values, sizeof name##_), sizeof name##_); } \
    Type* get_##name() { return GetStorage(name##_, name##_offset_); } \
    Type name##_[count]{}; \
    size_t name##_offset_ = AddField(name##_, sizeof name##_, alignof(Type));
#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) \
    Type name; \
    size_t name##_offset_ = AddStruct(name);
#define REGISTER_TILING_DATA_CLASS(type, Name)

#endif

#define END_TILING_DATA_DEF };
