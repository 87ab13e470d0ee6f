#include "events/as2/mime_reader.hpp"

#include <algorithm>

#include "events/as2/error.hpp"

namespace waybill::as2 {
namespace {

constexpr std::size_t mime_header_bytes_max = 16 << 10;
/// RFC 2046 allows 70.
constexpr std::size_t boundary_bytes_max = 256;
/// The whitespace after a boundary, with the line end.
constexpr std::size_t boundary_padding_bytes_max = 64;

class EntityReader final : public Sink {
 public:
  explicit EntityReader(std::function<SinkPtr(const MimeHeaders&)> open_body)
      : open_body_(std::move(open_body)) {}

  void write(std::string_view bytes) override {
    while (!body_ && !bytes.empty()) {
      const std::string_view line = bytes.substr(0, std::min(bytes.find('\n'), bytes.size() - 1) + 1);
      if (block_.size() + line.size() > mime_header_bytes_max)
        throw Error("the headers of a MIME entity are longer than 16 KiB");
      block_ += line;
      bytes.remove_prefix(line.size());
      if (block_.ends_with("\n\n") || block_.ends_with("\n\r\n")) open_body();
    }
    if (!bytes.empty()) body_->write(bytes);
  }

  void finish() override {
    if (!body_) open_body();
    body_->finish();
  }

 private:
  void open_body() { body_ = open_body_(MimeHeaders::parse(block_)); }

  const std::function<SinkPtr(const MimeHeaders&)> open_body_;
  /// The line end makes an entity without headers no special case.
  std::string block_ = "\n";
  SinkPtr body_;
};

class MultipartReader final : public Sink {
 public:
  MultipartReader(const std::string& boundary, std::function<SinkPtr(std::size_t)> open_part)
      : delimiter_("\n--" + boundary), open_part_(std::move(open_part)) {}

  void write(std::string_view bytes) override {
    if (is_closed_) return;
    unread_ = buffer_.append(bytes);
    while (!is_closed_ && read_to_delimiter()) {
    }
    buffer_.erase(0, buffer_.size() - unread_.size());
  }

  void finish() override {
    if (!is_closed_) throw Error("a multipart entity ends before its closing boundary");
  }

 private:
  /// Returns false if it needs more bytes.
  bool read_to_delimiter() {
    for (std::size_t offset = 0; (offset = unread_.find(delimiter_, offset)) != std::string_view::npos;
         ++offset) {
      const std::string_view rest = unread_.substr(offset + delimiter_.size(), boundary_padding_bytes_max);
      const std::size_t line_end = rest.find_first_not_of(" \t\r");
      const bool is_padding = line_end == std::string_view::npos;
      if (rest == "-" || (is_padding && rest.size() < boundary_padding_bytes_max)) {
        pass_content(offset - std::min<std::size_t>(offset, 1));
        return false;
      }
      is_closed_ = rest.starts_with("--");
      if (!is_closed_ && (is_padding || rest[line_end] != '\n')) continue;

      // Where lines end in LF alone, a CR before the delimiter is content.
      const bool has_carriage_return = uses_crlf_ && offset && unread_[offset - 1] == '\r';
      pass_content(offset - has_carriage_return);
      if (part_) part_->finish();
      if (is_closed_) return false;
      unread_.remove_prefix(has_carriage_return + delimiter_.size() + line_end + 1);
      uses_crlf_ = rest.substr(0, line_end).ends_with('\r');
      part_ = open_part_(part_count_++);
      return true;
    }
    // The rest may be a CR and the start of a delimiter.
    pass_content(unread_.size() - std::min(unread_.size(), delimiter_.size()));
    return false;
  }

  void pass_content(std::size_t size) {
    if (part_ && size) part_->write(unread_.substr(0, size));
    unread_.remove_prefix(size);
  }

  const std::string delimiter_;
  const std::function<SinkPtr(std::size_t)> open_part_;
  /// The first delimiter needs no line end before it.
  std::string buffer_ = "\n";
  std::string_view unread_;
  /// Null in the preamble.
  SinkPtr part_;
  std::size_t part_count_ = 0;
  bool uses_crlf_ = true;
  bool is_closed_ = false;
};

}  // namespace

SinkPtr make_entity_reader(std::function<SinkPtr(const MimeHeaders&)> open_body) {
  return std::make_unique<EntityReader>(std::move(open_body));
}

SinkPtr make_multipart_reader(const MimeHeaders& headers, std::function<SinkPtr(std::size_t)> open_part) {
  const std::string boundary = get_parameter(headers.get("Content-Type"), "boundary");
  if (boundary.empty() || boundary.size() > boundary_bytes_max)
    throw Error("the Content-Type of a multipart entity needs a boundary of 1 to 256 characters");
  return std::make_unique<MultipartReader>(boundary, std::move(open_part));
}

MimeEntity MimeEntity::parse(std::string_view bytes) {
  MimeEntity entity;
  const SinkPtr reader = make_entity_reader([&](const MimeHeaders& parsed_headers) {
    entity.headers = parsed_headers;
    return std::make_unique<ObserverSink>([&](std::string_view chunk) { entity.body += chunk; });
  });
  reader->write(bytes);
  reader->finish();
  return entity;
}

std::vector<std::string> MimeEntity::split_parts() const {
  std::vector<std::string> parts;
  const SinkPtr reader = make_multipart_reader(headers, [&](std::size_t) {
    parts.emplace_back();
    return std::make_unique<ObserverSink>([&](std::string_view chunk) { parts.back() += chunk; });
  });
  reader->write(body);
  reader->finish();
  return parts;
}

}  // namespace waybill::as2
