#include "events/as2/ber.hpp"

#include <algorithm>
#include <vector>

#include "events/as2/error.hpp"

namespace waybill::as2::ber {
namespace {

/// All that precedes the content, such as the recipients' encrypted keys.
constexpr std::size_t cms_head_bytes_max = 64 << 10;
constexpr std::size_t octet_string_depth_max = 8;
/// Six bytes express any size that can occur, and no sum of such sizes overflows.
constexpr std::size_t length_bytes_max = 6;

Error make_malformed_error() { return Error("a CMS structure is malformed"); }

class ContentReader final : public Sink {
 public:
  ContentReader(std::function<bool(CmsCursor&)> read_head,
                std::move_only_function<SinkPtr(const std::string&)> open_content)
      : read_head_(std::move(read_head)), open_content_(std::move(open_content)) {}

  void write(std::string_view bytes) override {
    if (content_) return read_octets(bytes);
    const std::string_view head = std::string_view(head_.append(bytes)).substr(0, cms_head_bytes_max);
    CmsCursor cursor(head);
    if (!read_head_(cursor)) {
      if (head_.size() >= cms_head_bytes_max)
        throw Error("a CMS structure has over 64 KiB before its content");
      return;
    }
    content_ = open_content_(cursor.get_copy());
    read_octets(std::string_view(head_).substr(head.size() - cursor.unread().size()));
    head_ = {};
  }

  void finish() override {
    if (!is_complete()) throw Error("a CMS structure ends before its content does");
    content_->finish();
  }

 private:
  bool is_complete() const { return offset_ && !remaining_size_ && end_offsets_.empty(); }

  /// The content is one primitive string, or a tree of them.
  void read_octets(std::string_view bytes) {
    while (!bytes.empty() && !is_complete()) {
      const std::string_view chunk = bytes.substr(0, std::max<std::uint64_t>(remaining_size_, 1));
      bytes.remove_prefix(chunk.size());
      if (remaining_size_) {
        remaining_size_ -= chunk.size();
        offset_ += chunk.size();
        content_->write(chunk);
      } else if (const std::optional<Header> header = parse_header(header_bytes_.append(chunk))) {
        header_bytes_.clear();
        handle_header(*header);
      }
      while (!end_offsets_.empty() && end_offsets_.back() == offset_) end_offsets_.pop_back();
    }
  }

  void handle_header(const Header& header) {
    const bool is_outermost = !offset_;
    offset_ += header.size;
    const char primitive_tag = static_cast<char>(header.tag & ~0x20);
    if (header.tag == 0 && header.content_size == 0 && !is_outermost && !end_offsets_.back()) {
      end_offsets_.pop_back();
    } else if (primitive_tag != (is_outermost ? primitive_0_tag : octet_string_tag) ||
               end_offsets_.size() == octet_string_depth_max) {
      throw make_malformed_error();
    } else if (header.is_constructed()) {
      end_offsets_.push_back(
          header.content_size.transform([&](std::uint64_t size) { return offset_ + size; }));
    } else {
      remaining_size_ = header.content_size.value();
    }
  }

  const std::function<bool(CmsCursor&)> read_head_;
  std::move_only_function<SinkPtr(const std::string&)> open_content_;
  std::string head_, header_bytes_;
  SinkPtr content_;
  /// From the start of the outermost string.
  std::uint64_t offset_ = 0;
  /// Of the current primitive string.
  std::uint64_t remaining_size_ = 0;
  /// Of the open constructed strings. Unset for the indefinite form.
  std::vector<std::optional<std::uint64_t>> end_offsets_;
};

}  // namespace

std::optional<Header> parse_header(std::string_view bytes) {
  if (bytes.size() < 2) return std::nullopt;
  Header header{.tag = bytes[0], .size = 2};
  const auto length = static_cast<unsigned char>(bytes[1]);
  // CMS has no tag number above 30.
  if ((header.tag & 0x1f) == 0x1f || (length == 0x80 && !header.is_constructed()) ||
      length > 0x80 + length_bytes_max)
    throw make_malformed_error();
  if (length < 0x80) header.content_size = length;
  if (length <= 0x80) return header;
  header.size += length - 0x80;
  if (bytes.size() < header.size) return std::nullopt;
  std::uint64_t size = 0;
  for (const char byte : bytes.substr(2, header.size - 2))
    size = size << 8 | static_cast<unsigned char>(byte);
  header.content_size = size;
  return header;
}

std::optional<std::string_view> find_element(std::string_view bytes) {
  std::size_t size = 0, depth = 0;
  do {
    const std::optional<Header> header = parse_header(bytes.substr(size));
    if (!header) return std::nullopt;
    if (header->tag == 0 && depth-- == 0) throw make_malformed_error();
    depth += !header->content_size;
    size += header->size + header->content_size.value_or(0);
    if (size > bytes.size()) return std::nullopt;
  } while (depth);
  return bytes.substr(0, size);
}

std::string encode_header(char tag, std::uint64_t content_size) {
  if (content_size < 0x80) return {tag, static_cast<char>(content_size)};
  std::string length;
  for (; content_size; content_size >>= 8) length.insert(length.begin(), static_cast<char>(content_size));
  return std::string{tag, static_cast<char>(0x80 + length.size())} + length;
}

bool CmsCursor::enter_content_info() {
  return enter_element(sequence_tag) && copy_element() && enter_element(constructed_0_tag) &&
         enter_element(sequence_tag);
}

bool CmsCursor::enter_element(char tag) {
  const std::optional<Header> header = parse_header(unread_);
  if (!header) return false;
  if (header->tag != tag) throw make_malformed_error();
  unread_.remove_prefix(header->size);
  copy_ += {tag, '\x80'};
  ++depth_;
  return true;
}

bool CmsCursor::copy_element() {
  const std::string_view before = unread_;
  if (!skip_element()) return false;
  copy_ += before.substr(0, before.size() - unread_.size());
  return true;
}

bool CmsCursor::skip_element() {
  const std::optional<std::string_view> element = find_element(unread_);
  if (element) unread_.remove_prefix(element->size());
  return element.has_value();
}

SinkPtr make_content_reader(std::function<bool(CmsCursor&)> read_head,
                            std::move_only_function<SinkPtr(const std::string&)> open_content) {
  return std::make_unique<ContentReader>(std::move(read_head), std::move(open_content));
}

}  // namespace waybill::as2::ber
