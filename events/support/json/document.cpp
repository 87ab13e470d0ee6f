#include "events/support/json/document.hpp"

#include <algorithm>
#include <vector>

#include <fmt/format.h>
#include <simdjson.h>

#include "events/support/json/names.hpp"

namespace waybill::json {
namespace {

namespace ondemand = simdjson::ondemand;

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
/// A parser whose buffer exceeds this size is destroyed instead of cached.
constexpr std::size_t cached_parser_bytes_max = 2 * limits::mib;

std::string_view trim_trailing_space(const char* begin, const char* end) {
  while (end != begin && (end[-1] == ' ' || end[-1] == '\n' || end[-1] == '\r' || end[-1] == '\t')) --end;
  return {begin, end};
}

std::string_view describe_error(simdjson::error_code error) {
  switch (error) {
    case simdjson::UTF8_ERROR:
      return "it is not UTF-8";
    case simdjson::UNCLOSED_STRING:
      return "a string has no closing quote";
    case simdjson::UNESCAPED_CHARS:
      return "a string has a line break or another control character that is not escaped";
    case simdjson::STRING_ERROR:
      return "a string has an invalid escape or an unpaired surrogate";
    case simdjson::NUMBER_ERROR:
      return "a number is malformed or out of range";
    default:
      return "a value, comma, colon, quote or bracket is missing or misplaced";
  }
}

}  // namespace

// simdjson's On Demand API, unlike its DOM, preserves a value's bytes and accepts integers of any length. It
// validates only what is visited, so this visits everything.
class Document::Parser {
 public:
  void parse(std::string_view text, std::string_view display_name, Names opaque, ParseOptions options) {
    options_ = options;
    display_name_ = display_name;
    opaque_ = opaque;
    nodes_.clear();
    // Wrapping the text in an array lets the root be visited like any other value.
    text_.clear();
    text_.reserve(text.size() + 2 + simdjson::SIMDJSON_PADDING);
    text_.append("[").append(text).append("]");
    last_value_ = nullptr;
    check(parser_.iterate(text_.data(), text_.size(), text_.capacity()).get(document_));

    ondemand::array outer;
    check(document_.get_array().get(outer));
    for (auto item : outer) {
      check(nodes_.empty() ? item.error() : simdjson::TAPE_ERROR);
      index_value(item.value_unsafe(), display_name_, 0, 1);
    }
    if (nodes_.empty()) throw make_invalid_request(display_name_ + " is empty; it must be JSON");
    if (!document_.current_location().error()) check(simdjson::TAPE_ERROR);
  }

  const Node* root() const { return nodes_.data(); }
  bool is_cacheable() const { return text_.capacity() <= cached_parser_bytes_max; }

 private:
  void index_value(ondemand::value value, std::string_view key, std::size_t parent, std::size_t depth) {
    const std::size_t self = nodes_.size();
    if (self == options_.value_count_max) {
      throw make_too_large(fmt::format("{} has over {} values; split it into several requests", display_name_,
                                       options_.value_count_max));
    }
    nodes_.emplace_back();
    Node node = std::ranges::any_of(opaque_, [&](std::string_view name) { return is_same_key(name, key); })
                    ? read_opaque_value(value, depth)
                    : visit(value, depth, [&](ondemand::value child, std::string_view child_key) {
                        index_value(child, child_key, self, depth + 1);
                      });
    node.key = key;
    node.extent = nodes_.size() - self;
    node.parent = self - parent;
    nodes_[self] = node;
  }

  Node read_opaque_value(ondemand::value value, std::size_t depth) {
    if (options_.validates_opaque_fields) return validate_value(value, depth);
    const char first_byte = *value.raw_json_token().data();
    if (first_byte == '"' || first_byte == 'n' || first_byte == 't' || first_byte == 'f')
      return validate_value(value, depth);
    std::string_view raw;
    check(simdjson::to_json_string(value).get(raw));
    raw = trim_trailing_space(raw.begin(), raw.end());
    const Type type = first_byte == '{' ? Type::object : first_byte == '[' ? Type::array : Type::number;
    return {.text = raw, .raw = raw.data(), .raw_size = static_cast<std::uint32_t>(raw.size()), .type = type};
  }

  Node validate_value(ondemand::value value, std::size_t depth) {
    return visit(value, depth,
                 [&](ondemand::value child, std::string_view) { validate_value(child, depth + 1); });
  }

  template <class Visitor>
  [[gnu::always_inline]] Node visit(ondemand::value value, std::size_t depth, const Visitor& visit_child) {
    const std::string_view token = value.raw_json_token();
    last_value_ = token.data();
    Node node{.raw = token.data()};
    ondemand::json_type type{};
    check(value.type().get(type));
    const char* end = token.data() + token.size();
    switch (type) {
      case ondemand::json_type::object:
        node.type = Type::object;
        check_depth(depth);
        for (auto field : value.get_object()) {
          std::string_view key;
          check(field.unescaped_key().get(key));
          visit_child(field.value().value_unsafe(), key);
        }
        check(document_.current_location().get(end));
        break;
      case ondemand::json_type::array:
        node.type = Type::array;
        check_depth(depth);
        for (auto item : value.get_array()) {
          check(item.error());
          visit_child(item.value_unsafe(), {});
        }
        check(document_.current_location().get(end));
        break;
      case ondemand::json_type::string:
        node.type = Type::string;
        check(value.get_string().get(node.text));
        break;
      case ondemand::json_type::number:
        node.type = Type::number;
        check(value.get_double().error() ? simdjson::NUMBER_ERROR : simdjson::SUCCESS);
        break;
      case ondemand::json_type::boolean:
        node.type = Type::boolean;
        check(value.get_bool().error());
        break;
      case ondemand::json_type::null:
        node.type = Type::null;
        check(trim_trailing_space(node.raw, end) == "null" ? simdjson::SUCCESS : simdjson::N_ATOM_ERROR);
        break;
    }
    const std::string_view raw = trim_trailing_space(node.raw, end);
    node.raw_size = raw.size();
    if (node.type != Type::string) node.text = raw;
    return node;
  }

  void check_depth(std::size_t depth) const {
    if (depth > options_.depth_max) {
      throw make_invalid_request(
          fmt::format("{} is nested more than {} levels deep", display_name_, options_.depth_max));
    }
  }

  [[gnu::always_inline]] void check(simdjson::error_code error) const {
    if (error) throw_syntax_error(error);
  }

  [[noreturn]] void throw_syntax_error(simdjson::error_code error) const {
    std::string detail = fmt::format("{} is not valid JSON: {}", display_name_, describe_error(error));
    if (last_value_) {
      const std::string_view remaining{last_value_, &text_.back()};
      const bool has_lines = text_.contains('\n');
      const auto line =
          has_lines ? fmt::format(" line {}", 1 + std::count(text_.data(), last_value_, '\n')) : "";
      detail += fmt::format(", at or after{}: {}", line, make_excerpt(remaining));
    }
    throw RequestError(ErrorKind::invalid_request, "bad_json", detail);
  }

  std::string display_name_;
  Names opaque_;
  ParseOptions options_;
  std::string text_;
  ondemand::parser parser_;
  ondemand::document document_;
  /// The start of the last visited value, for error messages.
  const char* last_value_ = nullptr;
  std::vector<Node> nodes_;
};

thread_local std::unique_ptr<Document::Parser> Document::cached_parser_;

Document::Document(std::string_view text, std::string_view display_name, Names opaque, ParseOptions options)
    : parser_(cached_parser_ ? std::move(cached_parser_) : std::make_unique<Parser>()) {
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  parser_->parse(text, display_name, opaque, options);
}

Document::~Document() {
  if (parser_->is_cacheable()) cached_parser_ = std::move(parser_);
}

const Node* Document::get_root_node() const { return parser_->root(); }
Value Document::root() const { return Value{parser_->root()}; }
std::size_t Document::value_count() const { return parser_->root()->extent; }

}  // namespace waybill::json
