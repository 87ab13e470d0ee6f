#include "events/support/json/writer.hpp"

#include <cmath>

#include <fmt/format.h>
#include <rapidjson/writer.h>

#include "events/support/id_text.hpp"
#include "events/support/text.hpp"

namespace waybill {
namespace {

struct StringOutput {
  using Ch = char;
  void Put(char letter) { out.push_back(letter); }
  void Flush() {}

  std::string& out;
};

bool is_plain_ascii(std::string_view text) {
  // No early exit, so that the compiler can vectorise it.
  std::uint8_t special = 0;
  for (const signed char letter : text) special |= (letter < ' ') | (letter == '"') | (letter == '\\');
  return !special;
}

}  // namespace

/// RapidJSON writes one byte at a time. This appends the entire text if nothing needs escaping.
class JsonWriter::Impl : public rapidjson::Writer<StringOutput> {
 public:
  explicit Impl(std::string& out) : output_{out} { restart(); }

  void restart() { Reset(output_); }

  void plain_string(std::string_view text) {
    Prefix(rapidjson::kStringType);
    const std::size_t offset = output_.out.size();
    output_.out.resize_and_overwrite(offset + text.size() + 2, [&](char* bytes, std::size_t size) {
      bytes[offset] = bytes[size - 1] = '"';
      text.copy(bytes + offset + 1, text.size());
      return size;
    });
  }

  void raw(std::string_view json) {
    Prefix(rapidjson::kObjectType);
    output_.out.append(json);
  }

 private:
  StringOutput output_;
};

JsonWriter::JsonWriter(std::string& out) : impl_(std::make_unique<Impl>(out)) {}
JsonWriter::~JsonWriter() = default;

JsonWriter::Impl& JsonWriter::next() {
  if (impl_->IsComplete()) impl_->restart();
  return *impl_;
}

JsonWriter& JsonWriter::begin_object() {
  next().StartObject();
  return *this;
}

JsonWriter& JsonWriter::end_object() {
  impl_->EndObject();
  return *this;
}

JsonWriter& JsonWriter::begin_array() {
  next().StartArray();
  return *this;
}

JsonWriter& JsonWriter::end_array() {
  impl_->EndArray();
  return *this;
}

[[gnu::flatten]] JsonWriter& JsonWriter::plain_string(std::string_view text) {
  next().plain_string(text);
  return *this;
}

JsonWriter& JsonWriter::string(std::string_view text) {
  if (is_plain_ascii(text)) return plain_string(text);
  const std::string valid = to_valid_utf8(text);
  next().String(valid.data(), valid.size());
  return *this;
}

JsonWriter& JsonWriter::number(std::int64_t value) {
  const fmt::format_int digits(value);
  return raw({digits.data(), digits.size()});
}

JsonWriter& JsonWriter::real(double value) {
  if (!std::isfinite(value)) return null();
  if (std::trunc(value) == value && std::abs(value) < 1e15) return number(static_cast<std::int64_t>(value));
  next().Double(value);
  return *this;
}

JsonWriter& JsonWriter::boolean(bool value) { return raw(value ? "true" : "false"); }
JsonWriter& JsonWriter::null() { return raw("null"); }
JsonWriter& JsonWriter::time(Timestamp value) { return plain_string(format_time(value)); }
JsonWriter& JsonWriter::id(std::uint64_t value) { return plain_string(format_id(value)); }

[[gnu::flatten]] JsonWriter& JsonWriter::raw(std::string_view json) {
  next().raw(json);
  return *this;
}

}  // namespace waybill
