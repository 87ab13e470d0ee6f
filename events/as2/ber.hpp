// The framing of BER (X.690). OpenSSL decodes only complete structures, so content is separated from them
// here.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "events/as2/sink.hpp"

namespace waybill::as2::ber {

inline constexpr char octet_string_tag = '\x04', sequence_tag = '\x30', primitive_0_tag = '\x80',
                      constructed_0_tag = '\xa0';

struct Header {
  bool is_constructed() const { return tag & 0x20; }

  char tag = 0;
  std::size_t size = 0;
  /// Unset for the indefinite form, where two zeros end the content.
  std::optional<std::uint64_t> content_size;
};

// These return nothing if `bytes` ends too early, and throw an Error if it is malformed.
std::optional<Header> parse_header(std::string_view bytes);
/// The element with which `bytes` begins, including its header.
std::optional<std::string_view> find_element(std::string_view bytes);

std::string encode_header(char tag, std::uint64_t content_size);

/// Copies the start of a CMS ContentInfo, element by element. Each method returns false if it needs more
/// bytes.
class CmsCursor {
 public:
  explicit CmsCursor(std::string_view bytes) : unread_(bytes) {}

  /// Moves to the first field of the EnvelopedData, CompressedData or SignedData.
  bool enter_content_info();
  /// Moves into the next element, which must have `tag`.
  bool enter_element(char tag);
  bool copy_element();
  bool skip_element();
  bool is_at(char tag) const { return unread_.starts_with(tag); }

  std::string_view unread() const { return unread_; }
  /// A complete structure that has what was copied.
  std::string get_copy() const { return copy_ + std::string(2 * depth_, '\0'); }

 private:
  std::string_view unread_;
  std::string copy_;
  std::size_t depth_ = 0;
};

/// Reads a CMS structure that has its content inside. `read_head` moves a cursor to the content's octet
/// string, and is repeated with more bytes while it returns false. `open_content` gets the cursor's copy.
SinkPtr make_content_reader(std::function<bool(CmsCursor&)> read_head,
                            std::move_only_function<SinkPtr(const std::string& head)> open_content);

}  // namespace waybill::as2::ber
