#include "events/inbound/claimed_name.hpp"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include "events/support/random.hpp"

namespace waybill {
namespace {

constexpr std::string_view claim_extension = ".waybill";
constexpr std::size_t claim_token_digits = 16;
constexpr std::size_t claim_suffix_bytes = 1 + claim_token_digits + claim_extension.size();

}  // namespace

std::string generate_claimed_name(std::string_view original_name) {
  return fmt::format("{}.{}{}", original_name,
                     absl::BytesToHexString(generate_random_bytes(claim_token_digits / 2)), claim_extension);
}

bool is_claimed_name(std::string_view name) {
  if (name.size() <= claim_suffix_bytes || !name.ends_with(claim_extension)) return false;
  const std::string_view suffix = name.substr(name.size() - claim_suffix_bytes);
  return suffix.starts_with('.') &&
         std::ranges::all_of(suffix.substr(1, claim_token_digits), absl::ascii_isxdigit);
}

std::string get_original_name(std::string_view name) {
  if (is_claimed_name(name)) name.remove_suffix(claim_suffix_bytes);
  return std::string(name);
}

}  // namespace waybill
