#include "events/support/text.hpp"

#include <utf8cpp/utf8.h>

namespace waybill {

std::string to_valid_utf8(std::string_view bytes, std::size_t bytes_max) {
  return utf8::replace_invalid(bytes.substr(0, bytes_max));
}

}  // namespace waybill
