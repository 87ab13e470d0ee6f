// An owning, lenient view of a parsed Document, for reading replies. Value is the strict view, for requests.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "events/support/json/document.hpp"

namespace waybill::json {

/// As opaque fields, selects the items of every array, whose keys are empty.
inline constexpr std::string_view array_items[] = {""};

/// Immutable and cheap to copy. A missing member reads as null, so no accessor throws.
class SharedValue {
 public:
  /// Null.
  SharedValue() = default;
  /// Throws RequestError if `text` is not JSON. The contents of the `opaque` fields are neither validated nor
  /// indexed, so only `get_raw_json` and `get_text` can read them.
  explicit SharedValue(std::string_view text, Names opaque = payload_fields);

  /// The exact bytes, so that no digit of a number is lost.
  std::string_view get_raw_json() const {
    return node_ ? std::string_view(node_->raw, node_->raw_size) : "null";
  }
  bool is_null() const { return !node_ || node_->type == Type::null; }
  bool is_true() const { return get_raw_json() == "true"; }
  bool is_string() const { return has_type(Type::string); }
  bool is_object() const { return has_type(Type::object); }

  /// The content of a string, an empty string for null, and the JSON of any other value.
  std::string get_text() const { return is_null() ? std::string() : std::string(node_->text); }
  /// Returns `default_value` unless this is an integer in the range of the result.
  std::int64_t get_integer(std::int64_t default_value = 0) const;

  /// Null if this is not an object or has no member `name`.
  SharedValue operator[](std::string_view name) const;
  bool has_member(std::string_view name) const { return (*this)[name].node_ != nullptr; }
  /// Empty unless this is an array.
  std::vector<SharedValue> get_items() const;
  /// Empty unless this is an object.
  std::vector<std::pair<std::string, SharedValue>> get_members() const;

 private:
  SharedValue(const SharedValue& parent, const Node* child) : node_(parent.node_, child) {}
  bool has_type(Type type) const { return node_ && node_->type == type; }

  /// Shares ownership of all nodes of the text.
  std::shared_ptr<const Node> node_;
};

}  // namespace waybill::json
