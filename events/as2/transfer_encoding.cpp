#include "events/as2/transfer_encoding.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include "events/as2/ber.hpp"
#include "events/as2/error.hpp"
#include "events/support/json/names.hpp"

namespace waybill::as2 {
namespace {

class Base64Decoder final : public Sink {
 public:
  explicit Base64Decoder(SinkPtr next) : next_(std::move(next)) {}

  void write(std::string_view bytes) override {
    for (const char character : bytes) {
      has_padding_ |= character == '=';
      if (character == '=' || absl::ascii_isspace(character)) continue;
      if (has_padding_) throw Error("a Base64 body continues after its padding");
      pending_ += character;
    }
    decode_prefix(pending_.size() / 4 * 4);
  }

  void finish() override {
    decode_prefix(pending_.size());
    next_->finish();
  }

 private:
  void decode_prefix(std::size_t size) {
    // Abseil accepts a dot as padding.
    if (pending_.contains('.') || !absl::Base64Unescape({pending_.data(), size}, &decoded_))
      throw Error("a Base64 body is malformed");
    pending_.erase(0, size);
    next_->write(decoded_);
  }

  const SinkPtr next_;
  std::string pending_, decoded_;
  bool has_padding_ = false;
};

class QuotedPrintableDecoder final : public Sink {
 public:
  explicit QuotedPrintableDecoder(SinkPtr next) : next_(std::move(next)) {}

  void write(std::string_view bytes) override {
    std::string decoded;
    for (const char character : bytes) {
      if (escape_.empty() && character != '=') {
        decoded += character;
        continue;
      }
      escape_ += character;
      if (escape_ == "=\n" || escape_ == "=\r\n") escape_.clear();
      if (escape_.size() < 3) continue;
      if (!absl::ascii_isxdigit(escape_[1]) || !absl::ascii_isxdigit(escape_[2]))
        throw Error("a quoted-printable body has a malformed escape sequence");
      decoded += absl::HexStringToBytes(escape_.substr(1));
      escape_.clear();
    }
    next_->write(decoded);
  }

  void finish() override {
    if (escape_.size() > 1) throw Error("a quoted-printable body ends within an escape sequence");
    next_->finish();
  }

 private:
  const SinkPtr next_;
  /// The incomplete sequence, from its equals sign on.
  std::string escape_;
};

class CmsTransferDecoder final : public Sink {
 public:
  explicit CmsTransferDecoder(SinkPtr next) : next_(std::move(next)) {}

  void write(std::string_view bytes) override {
    if (bytes.empty()) return;
    if (!std::exchange(has_started_, true) && bytes.front() != ber::sequence_tag)
      next_ = std::make_unique<Base64Decoder>(std::move(next_));
    next_->write(bytes);
  }

  void finish() override { next_->finish(); }

 private:
  SinkPtr next_;
  bool has_started_ = false;
};

std::string decode_with(const MimeEntity& entity, const auto& make_decoder) {
  std::string decoded;
  const SinkPtr decoder =
      make_decoder(std::make_unique<ObserverSink>([&](std::string_view bytes) { decoded += bytes; }));
  decoder->write(entity.body);
  decoder->finish();
  return decoded;
}

}  // namespace

SinkPtr make_transfer_decoder(const MimeHeaders& headers, SinkPtr next) {
  const std::string encoding = to_lower_case(unquote_string(headers.get("Content-Transfer-Encoding")));
  if (encoding == "base64") return std::make_unique<Base64Decoder>(std::move(next));
  if (encoding == "quoted-printable") return std::make_unique<QuotedPrintableDecoder>(std::move(next));
  if (encoding.empty() || encoding == "binary" || encoding == "8bit" || encoding == "7bit") return next;
  throw Error("the Content-Transfer-Encoding \"" + make_excerpt(encoding) + "\" is not supported");
}

SinkPtr make_cms_transfer_decoder(SinkPtr next) {
  return std::make_unique<CmsTransferDecoder>(std::move(next));
}

std::string decode_body(const MimeEntity& entity) {
  return decode_with(entity, std::bind_front(make_transfer_decoder, std::cref(entity.headers)));
}

std::string decode_cms_body(const MimeEntity& entity) {
  return decode_with(entity, make_cms_transfer_decoder);
}

std::string encode_base64_lines(std::string_view bytes) {
  constexpr std::size_t bytes_per_line = 57;
  std::string lines;
  for (std::size_t offset = 0; offset < bytes.size(); offset += bytes_per_line) {
    const std::string_view line = bytes.substr(offset, bytes_per_line);
    lines.append(absl::Base64Escape({line.data(), line.size()})).append("\r\n");
  }
  return lines;
}

}  // namespace waybill::as2
