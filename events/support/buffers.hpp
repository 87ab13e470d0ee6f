// Conversions between FlatBuffers and standard strings.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <flatbuffers/flatbuffers.h>

namespace waybill {

/// An absent string reads as an empty one, whose data is not null.
inline std::string_view to_view(const flatbuffers::String* text) {
  return text ? std::string_view{text->c_str(), text->size()} : std::string_view{""};
}

/// Valid until the builder's next use.
template <class Object>
std::string_view pack(flatbuffers::FlatBufferBuilder& builder, const Object& object) {
  builder.Clear();
  builder.Finish(Object::TableType::Pack(builder, &object));
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

template <class Object>
std::string pack(const Object& object) {
  flatbuffers::FlatBufferBuilder builder;
  return std::string(pack(builder, object));
}

/// For bytes whose checksum has been verified. They must be aligned to 8.
template <class Table>
const Table& get_root(std::string_view bytes) {
  return *flatbuffers::GetRoot<Table>(bytes.data());
}

template <class Table>
typename Table::NativeTableType unpack(std::string_view bytes) {
  typename Table::NativeTableType object;
  get_root<Table>(bytes).UnPackTo(&object);
  return object;
}

template <class Object>
std::unique_ptr<Object> clone(const std::unique_ptr<Object>& object) {
  return object ? std::make_unique<Object>(*object) : nullptr;
}

}  // namespace waybill
