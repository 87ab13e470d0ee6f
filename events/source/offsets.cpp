#include "events/source/offsets.hpp"

#include <vector>

#include <fmt/format.h>

#include "events/support/request_error.hpp"

namespace waybill {

void check_source_entries(std::span<const schema::SourceOffset> stored, const schema::IngestT& ingest) {
  std::vector<std::int64_t> offsets;
  offsets.reserve(stored.size());
  for (const schema::SourceOffset& offset : stored) offsets.push_back(offset.offset());
  for (const auto& entry : ingest.entries) {
    const std::size_t partition = entry->next.partition();
    // Partitions are added in order, so the stored ones have no gap.
    if (partition == offsets.size()) offsets.push_back(no_offset);
    const std::int64_t current = partition < offsets.size() ? offsets[partition] : no_offset;
    if (partition >= offsets.size() || current != entry->expected_offset) {
      throw RequestError(
          ErrorKind::conflict, "offset_conflict",
          fmt::format(
              "source {} has already moved to offset {} of partition {}, so this request for offset {} "
              "is a repeat and changes nothing",
              ingest.source, current, partition, entry->expected_offset));
    }
    offsets[partition] = entry->next.offset();
  }
}

}  // namespace waybill
