#include "events/support/json/value.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <vector>

#include <fmt/format.h>

#include "events/support/json/names.hpp"

namespace waybill::json {
namespace {

constexpr std::array<std::string_view, 6> type_names = {"null",     "true or false", "a number",
                                                        "a string", "an array",      "an object"};
/// A double represents every integer up to this value exactly.
constexpr double exact_double_max = 9'007'199'254'740'992.0;

template <class Number>
bool parse_entire_text(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size();
}

}  // namespace

Value Value::require_object(Names fields) const {
  if (!has_type(Type::object)) throw_type_mismatch("an object");
  for (const Node* child = node_ + 1; child != node_ + node_->extent; child += child->extent) {
    if (std::ranges::none_of(fields,
                             [&](std::string_view field) { return is_same_key(field, child->key); })) {
      Value{child}.throw_invalid_value("is not a known field; " + format_suggestion(child->key, fields));
    }
    for (const Node* earlier = node_ + 1; earlier != child; earlier += earlier->extent) {
      if (is_same_key(earlier->key, child->key)) Value{child}.throw_invalid_value("is given twice");
    }
  }
  return *this;
}

Children Value::get_members(std::size_t count_max) const {
  if (!has_type(Type::object)) throw_type_mismatch("an object");
  const Children children{node_};
  if (children.size() > count_max) {
    throw make_too_large(
        fmt::format("{} has {} fields; the limit is {}", get_display_name(), children.size(), count_max),
        get_path());
  }
  std::vector<std::string_view> keys;
  for (const Value child : children) keys.push_back(child.key());
  std::ranges::sort(keys);
  const auto repeated = std::ranges::adjacent_find(keys);
  if (repeated != keys.end()) (*this)[*repeated].throw_invalid_value("is given twice");
  return children;
}

Children Value::get_items(std::size_t count_max) const {
  if (!has_type(Type::array)) throw_type_mismatch("an array");
  const Children children{node_};
  if (children.size() > count_max) {
    throw make_too_large(
        fmt::format("{} has {} items; the limit is {}", get_display_name(), children.size(), count_max),
        get_path());
  }
  return children;
}

std::string_view Value::get_string(std::size_t bytes_max) const {
  if (!has_type(Type::string)) throw_type_mismatch("a string");
  if (node_->text.size() > bytes_max)
    throw_invalid_value(fmt::format("must be at most {} bytes long", bytes_max));
  return node_->text;
}

std::string_view Value::get_nonempty_string(std::size_t bytes_max) const {
  if (get_string(bytes_max).empty()) throw_invalid_value("must not be empty");
  return node_->text;
}

std::string_view Value::get_name() const {
  const std::string_view violation = find_name_violation(get_string(limits::name_bytes_max));
  if (!violation.empty()) throw_invalid_value(violation);
  return node_->text;
}

std::size_t Value::get_choice_index(Names choices) const {
  // Computing the path is slow, so only the error case does it.
  const auto index = find_choice(get_string(), choices);
  return index ? *index : require_choice(node_->text, choices, get_path());
}

bool Value::get_boolean() const {
  if (!has_type(Type::boolean)) throw_type_mismatch("true or false");
  return node_->text == "true";
}

std::int64_t Value::get_integer(std::int64_t minimum, std::int64_t maximum) const {
  if (!has_type(Type::number)) throw_type_mismatch("an integer");
  std::int64_t result = 0;
  bool is_in_range = parse_entire_text(node_->text, result);
  if (!is_in_range) {
    const double real = get_number();
    if (real != std::trunc(real)) throw_invalid_value("must be an integer, not " + make_excerpt(node_->text));
    is_in_range = std::abs(real) <= exact_double_max;
    if (is_in_range) result = static_cast<std::int64_t>(real);
  }
  if (is_in_range && result >= minimum && result <= maximum) return result;
  if (is_in_range && maximum == std::numeric_limits<std::int64_t>::max()) {
    throw_invalid_value(fmt::format("must be {} or more, not {}", minimum, result));
  }
  throw_invalid_value(
      fmt::format("must be from {} to {}, not {}", minimum, maximum, make_excerpt(node_->text)));
}

double Value::get_number() const {
  if (!has_type(Type::number)) throw_type_mismatch("a number");
  double real = 0;
  if (!parse_entire_text(node_->text, real)) throw_invalid_value("is out of range");
  return real;
}

Timestamp Value::get_time() const {
  if (!has_type(Type::string)) throw_type_mismatch("a time such as \"2027-01-04T09:30:00Z\"");
  const auto instant = parse_time(get_string());
  if (!instant) throw_invalid_value(describe_invalid_time(node_->text));
  return *instant;
}

std::string_view Value::get_raw_json(std::size_t bytes_max) const {
  if (!is_present()) return {};
  if (node_->raw_size > bytes_max) {
    throw make_too_large(
        fmt::format("{} is {} bytes long; the limit is {}", get_display_name(), node_->raw_size, bytes_max),
        get_path());
  }
  return {node_->raw, node_->raw_size};
}

std::string Value::get_path() const {
  if (is_present() && node_->parent == 0) return {};
  const Node* parent = is_present() ? node_ - node_->parent : node_;
  const std::string parent_path = Value{parent}.get_path();
  if (parent->type == Type::object)
    return parent_path + (parent_path.empty() ? "" : ".") + make_excerpt(key());
  std::size_t index = 0;
  for (const Node* sibling = parent + 1; sibling != node_; sibling += sibling->extent) ++index;
  return fmt::format("{}[{}]", parent_path, index);
}

// The root's key is the document's `display_name`.
std::string Value::get_display_name() const {
  return is_present() && node_->parent == 0 ? std::string(node_->key) : get_path();
}

void Value::throw_invalid_value(std::string_view rule) const {
  RequestError error = make_invalid_field(get_display_name(), rule);
  error.field = get_path();
  throw error;
}

void Value::throw_type_mismatch(std::string_view expected) const {
  if (!is_present()) throw_invalid_value(fmt::format("is required, and must be {}", expected));
  throw_invalid_value(
      fmt::format("must be {}, not {}", expected, type_names[static_cast<std::size_t>(node_->type)]));
}

}  // namespace waybill::json
