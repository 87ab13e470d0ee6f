#include "events/support/id_text.hpp"

#include <array>

namespace waybill {
namespace {

constexpr std::size_t id_length = 13;
constexpr std::string_view id_alphabet = "0123456789abcdefghjkmnpqrstvwxyz";
constexpr auto id_digits = [] {
  std::array<std::int8_t, 256> digits{};
  digits.fill(-1);
  std::int8_t value = 0;
  for (const unsigned char character : id_alphabet) digits[character] = value++;
  return digits;
}();

}  // namespace

std::string format_id(std::uint64_t id) {
  std::string text(id_length, '0');
  for (auto character = text.rbegin(); character != text.rend(); ++character, id >>= 5)
    *character = id_alphabet[id & 31];
  return text;
}

std::optional<std::uint64_t> parse_id(std::string_view text) {
  if (text.size() != id_length || text.front() > 'f') return std::nullopt;
  std::uint64_t id = 0;
  for (const unsigned char character : text) {
    if (id_digits[character] < 0) return std::nullopt;
    id = id << 5 | id_digits[character];
  }
  return id;
}

}  // namespace waybill
