// Reads JSON strictly. A mismatch throws a RequestError that names the path, such as tasks[3].retry.limit.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <span>
#include <string>
#include <string_view>

#include "events/support/limits.hpp"
#include "events/support/request_error.hpp"
#include "events/support/time.hpp"

namespace waybill::json {

enum class Type : std::uint8_t { null, boolean, number, string, array, object };

/// One value of a Document. Its descendants follow it in memory.
struct Node {
  std::string_view key;
  /// A string's content; the exact bytes of anything else.
  std::string_view text;
  const char* raw;
  std::uint32_t raw_size;
  /// The distances to its next sibling, and back to its parent (0 for the root).
  std::uint32_t extent;
  std::uint32_t parent;
  Type type;
};

using Names = std::span<const std::string_view>;
class Children;

/// Most keys of one length differ in their first byte, which saves the call of `memcmp`.
constexpr bool is_same_key(std::string_view left, std::string_view right) {
  return left.size() == right.size() && (left.empty() || left.front() == right.front()) && left == right;
}

/// A JSON value, which may be missing. Reading a missing value throws an "is required" error.
class Value {
 public:
  explicit Value(const Node* node) : node_(node) {}

  /// False if it is missing or null.
  explicit operator bool() const { return is_present() && node_->type != Type::null; }
  bool is_present() const { return missing_.empty(); }
  bool has_type(Type type) const { return is_present() && node_->type == type; }

  /// Throws an invalid-request error: the path, a space, and `rule`, such as "must be an http URL".
  Value require_object(Names fields) const;
  Value require_object(std::initializer_list<std::string_view> fields) const {
    return require_object(Names{fields});
  }
  /// A field of an object, which may be missing.
  Value operator[](std::string_view field) const {
    if (!has_type(Type::object)) throw_type_mismatch("an object");
    for (const Node* child = node_ + 1; child != node_ + node_->extent; child += child->extent) {
      if (is_same_key(child->key, field)) return Value{child};
    }
    return {node_, field};
  }
  /// The members of an object with user-defined keys. Throws on a duplicate key.
  Children get_members(std::size_t count_max) const;
  Children get_items(std::size_t count_max) const;
  /// Its name in its object.
  std::string_view key() const { return is_present() ? node_->key : missing_; }

  std::string_view get_string(std::size_t bytes_max = limits::key_bytes_max) const;
  /// A string that is not empty.
  std::string_view get_nonempty_string(std::size_t bytes_max = limits::key_bytes_max) const;
  /// A string that passes `check_name`.
  std::string_view get_name() const;
  /// A string that is one of `choices`, as `find_choice` compares them: its index there.
  std::size_t get_choice_index(Names choices) const;
  std::size_t get_choice_index(std::initializer_list<std::string_view> choices) const {
    return get_choice_index(Names{choices});
  }
  /// The same, but returns the element of `choices`.
  std::string_view get_choice(std::initializer_list<std::string_view> choices) const {
    return choices.begin()[get_choice_index(choices)];
  }
  bool get_boolean() const;
  /// 5.0 and 5e3 count as integers.
  std::int64_t get_integer(std::int64_t minimum = 0,
                           std::int64_t maximum = std::numeric_limits<std::int64_t>::max()) const;
  double get_number() const;
  /// RFC 3339.
  Timestamp get_time() const;
  /// The exact bytes of any value, null included. Empty if it is missing.
  std::string_view get_raw_json(std::size_t bytes_max = limits::value_bytes_max) const;

  /// Empty for the root.
  std::string get_path() const;
  /// Throws an invalid-request error: the path, a space, and `rule`, such as "must be an http URL".
  [[noreturn]] void throw_invalid_value(std::string_view rule) const;

 private:
  Value(const Node* parent, std::string_view missing) : node_(parent), missing_(missing) {}
  [[noreturn]] void throw_type_mismatch(std::string_view expected) const;
  std::string get_display_name() const;

  const Node* node_;
  std::string_view missing_;
};

/// The items of an array or the members of an object, for a range-for.
class Children {
 public:
  struct Iterator {
    Value operator*() const { return Value{node}; }
    void operator++() { node += node->extent; }
    bool operator==(const Iterator&) const = default;

    const Node* node;
  };

  explicit Children(const Node* parent) : parent_(parent) {
    for (auto child = begin(); child != end(); ++child) ++size_;
  }
  Iterator begin() const { return {parent_ + 1}; }
  Iterator end() const { return {parent_ + parent_->extent}; }
  std::size_t size() const { return size_; }

 private:
  const Node* parent_;
  std::size_t size_ = 0;
};

}  // namespace waybill::json
