// Parses and validates an entire JSON text, and indexes its values.
#pragma once

#include <memory>
#include <string_view>

#include "events/support/json/value.hpp"

namespace waybill::json {

inline constexpr std::string_view payload_fields[] = {"input", "output"};

/// The defaults are for untrusted requests.
struct ParseOptions {
  std::size_t depth_max = limits::json_depth_max;
  std::size_t value_count_max = limits::json_values_max;
  /// If false, objects, arrays and numbers in opaque fields are skipped without validation.
  bool validates_opaque_fields = true;
};

/// Its values, and the string views that they return, are valid during its lifetime.
class Document {
 public:
  /// Skips a byte-order mark. For invalid JSON, throws a RequestError that gives the location and calls the
  /// text `display_name`. An `opaque` field is validated but not indexed: read it with `get_raw_json`.
  explicit Document(std::string_view text, std::string_view display_name = "the body",
                    Names opaque = payload_fields, ParseOptions options = {});
  ~Document();

  Value root() const;
  /// Excludes the values inside opaque fields.
  std::size_t value_count() const;

 private:
  friend class SharedValue;
  const Node* get_root_node() const;

  class Parser;
  std::unique_ptr<Parser> parser_;

  static thread_local std::unique_ptr<Parser> cached_parser_;
};

}  // namespace waybill::json
