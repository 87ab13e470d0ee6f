#include "tools/server/export/proof_writer.hpp"

#include "tools/server/export/proof_format.hpp"

namespace waybill::bundle {

void write_proof(std::ostream& output, audit::JournalScanner& scanner, ShardId shard,
                 const archive::FrameSelection& selection) {
  Sha256Stream checksum;
  const auto write_bytes = [&](std::string_view bytes) {
    checksum.add(bytes);
    output << bytes;
  };
  const auto write_record = [&](std::string_view bytes) {
    write_bytes(as_bytes(static_cast<std::uint32_t>(bytes.size())));
    write_bytes(bytes);
  };
  const auto read_commit = [&](CommitNumber number) { return scanner.reader().read_commit(shard, number); };

  const std::vector<CommitNumber> selected = selection.list_commits();
  ProofHeader header;
  if (read_commit(selected.front())->header().format() == 1) {
    for (CommitNumber number = scanner.base(shard).number + 1; number < selected.front(); ++number)
      header.format_1_digest = extend_format_1_digest(header.format_1_digest, read_commit(number));
  }
  write_bytes(as_bytes(header));

  for (CommitNumber number = selected.front(); number <= scanner.end(shard).number; ++number) {
    const CommitPtr commit = read_commit(number);
    if (std::ranges::binary_search(selected, number)) {
      write_record(selection.copy_commit(commit)->bytes());
    } else if (commit->header().format() == 1) {
      write_record(as_bytes(Format1Record{commit->head().hash, add_slots(commit)->compute_digest()}));
    } else {
      write_record(as_bytes(commit->compute_digest()));
    }
  }
  output << as_bytes(checksum.finish());
}

}  // namespace waybill::bundle
