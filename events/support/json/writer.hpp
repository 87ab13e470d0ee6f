// Appends JSON to a string, without building a tree.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "events/support/time.hpp"

namespace waybill {

/// `json.begin_object().key("id").id(7).end_object()`. Once a value is complete, another may follow,
/// and the caller may append to the string in between.
class JsonWriter {
 public:
  explicit JsonWriter(std::string& out);
  ~JsonWriter();

  JsonWriter& begin_object();
  JsonWriter& end_object();
  JsonWriter& begin_array();
  JsonWriter& end_array();
  JsonWriter& key(std::string_view name) { return string(name); }
  /// A literal must need no escapes, and is not scanned for them.
  template <std::size_t size>
  JsonWriter& key(const char (&literal)[size]) {
    return plain_string({literal, size - 1});
  }

  /// What is not UTF-8 becomes U+FFFD.
  JsonWriter& string(std::string_view text);
  JsonWriter& number(std::int64_t value);
  /// Null unless it is finite.
  JsonWriter& real(double value);
  JsonWriter& boolean(bool value);
  JsonWriter& null();
  JsonWriter& time(Timestamp value);
  /// A task's id or an attempt's token.
  JsonWriter& id(std::uint64_t value);
  /// Text that is known to be one JSON value, byte for byte.
  JsonWriter& raw(std::string_view json);

  JsonWriter& string_or_null(std::string_view text) { return text.empty() ? null() : string(text); }
  JsonWriter& time_or_null(Timestamp value) { return value ? time(value) : null(); }
  /// Omits the member if its text is empty.
  JsonWriter& member_if_set(std::string_view name, std::string_view text) {
    return text.empty() ? *this : key(name).string(text);
  }

 private:
  class Impl;
  Impl& next();
  JsonWriter& plain_string(std::string_view text);

  std::unique_ptr<Impl> impl_;
};

}  // namespace waybill
