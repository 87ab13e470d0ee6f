#include "projections/state_store/checksummed_state.hpp"

#include <bit>
#include <cstddef>

#include <fmt/format.h>

#include "projections/state_store/view_file.hpp"

namespace waybill {
namespace {

using StateWords = std::array<std::uint64_t, sizeof(TaskState) / 8>;

// The first word is the id, which the row has. Each other is stored in LEB128, after an XOR with the earlier
// word that it usually resembles.
static_assert(offsetof(TaskState, id) == 0);

constexpr auto base_word_indexes = [] {
  std::array<std::optional<std::size_t>, StateWords().size()> indexes;
  indexes[offsetof(TaskState, order) / 8] = offsetof(TaskState, id) / 8;
  indexes[offsetof(TaskState, mediation_sequence) / 8] = offsetof(TaskState, id) / 8;
  indexes[offsetof(TaskState, last) / 8] = offsetof(TaskState, created) / 8;
  indexes[offsetof(TaskState, attempted) / 8] = offsetof(TaskState, last) / 8;
  indexes[offsetof(TaskState, outcome) / 8] = offsetof(TaskState, last) / 8;
  return indexes;
}();

std::uint64_t get_base_word(const StateWords& words, std::size_t index) {
  return base_word_indexes[index] ? words[*base_word_indexes[index]] : 0;
}

std::uint32_t compute_state_checksum(const StateWords& words, GroupId group) {
  return static_cast<std::uint32_t>(fast_hash(as_bytes(words), group));
}

}  // namespace

ChecksummedState::ChecksummedState(const TaskState& state, GroupId group) {
  const auto words = std::bit_cast<StateWords>(state);
  char* output = bytes_.data();
  for (std::size_t index = 1; index < words.size(); ++index) {
    std::uint64_t value = words[index] ^ get_base_word(words, index);
    for (; value >= 0x80; value >>= 7) *output++ = static_cast<char>(value | 0x80);
    *output++ = static_cast<char>(value);
  }
  size_ =
      output - bytes_.data() + as_bytes(compute_state_checksum(words, group)).copy(output, checksum_bytes);
}

TaskState ChecksummedState::decode(std::string_view bytes, TaskId id, GroupId group) {
  StateWords words{id};
  std::size_t offset = 0;
  for (std::size_t index = 1; index < words.size(); ++index) {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64 && offset < bytes.size(); shift += 7) {
      const std::uint64_t byte = static_cast<unsigned char>(bytes[offset++]);
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) break;
    }
    words[index] = value ^ get_base_word(words, index);
  }
  if (bytes.substr(offset) == as_bytes(compute_state_checksum(words, group)))
    return std::bit_cast<TaskState>(words);
  throw CorruptViewsError(fmt::format("the row of task {} is corrupt", format_id(id)));
}

}  // namespace waybill
