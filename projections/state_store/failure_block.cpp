#include "projections/state_store/failure_block.hpp"

#include <algorithm>
#include <cstring>

namespace waybill {
namespace {

constexpr std::size_t signature_bytes_min = 64;

/// Calls `visit` with a multiplicative hash of each substring of 1 to 4 bytes.
template <class Visitor>
void for_each_ngram_hash(std::string_view text, Visitor visit) {
  const auto visit_hash = [&](std::uint64_t ngram) {
    visit(static_cast<std::uint32_t>(ngram * 0x9e3779b97f4a7c15ULL >> 32));
  };
  std::uint32_t window = 0;
  for (std::size_t length = 0; const unsigned char byte : text) {
    window = window << 8 | byte;
    visit_hash(byte);
    if (++length >= 2) visit_hash(window & 0xffff);
    if (length >= 3) visit_hash(window & 0xffffff);
    if (length >= 4) visit_hash(window);
  }
}

std::size_t get_signature_bit(std::uint32_t hash, std::size_t signature_bytes) {
  return hash * (signature_bytes * 8) >> 32;
}

}  // namespace

std::string_view get_block_message(std::string_view text, std::size_t offset) {
  return text.substr(offset, text.find(message_terminator, offset) - offset);
}

void remove_unmatched_entries(std::vector<FailureEntry>& entries, std::string_view text,
                              std::string_view search_text) {
  std::vector<bool> is_matching_offset(text.size());
  const char* const end = text.data() + text.size();
  for (const char* begin = text.data(); begin < end;) {
    const auto* match =
        static_cast<const char*>(memmem(begin, end - begin, search_text.data(), search_text.size()));
    if (!match) break;
    const auto* previous_end = static_cast<const char*>(memrchr(begin, message_terminator, match - begin));
    is_matching_offset[(previous_end ? previous_end + 1 : begin) - text.data()] = true;
    begin = match + get_block_message(text, match - text.data()).size() + 1;
  }
  std::erase_if(entries,
                [&](const FailureEntry& entry) { return !is_matching_offset.at(entry.message_offset); });
}

void FailureBlockBuilder::add_entry(FailureEntry entry, std::string_view message) {
  const auto [offset, is_new] = offsets_.try_emplace(message, text.size());
  if (is_new) text.append(message).push_back(message_terminator);
  entry.message_offset = offset->second;
  entries.push_back(entry);
}

std::string make_block_signature(std::string_view text) {
  std::string signature(std::max(signature_bytes_min, text.size() / 8), 0);
  for_each_ngram_hash(text, [bytes = reinterpret_cast<unsigned char*>(signature.data()),
                             size = signature.size()](std::uint32_t hash) {
    const std::size_t bit = get_signature_bit(hash, size);
    bytes[bit / 8] |= 1U << bit % 8;
  });
  return signature;
}

SignatureProbe::SignatureProbe(std::string_view search_text) {
  for_each_ngram_hash(search_text, [&](std::uint32_t hash) { hashes_.push_back(hash); });
}

bool SignatureProbe::may_match(std::string_view signature) const {
  return std::ranges::all_of(hashes_, [&](std::uint32_t hash) {
    const std::size_t bit = get_signature_bit(hash, signature.size());
    return (static_cast<unsigned char>(signature[bit / 8]) >> bit % 8 & 1) != 0;
  });
}

}  // namespace waybill
