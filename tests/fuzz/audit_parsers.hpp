// The fuzz targets for archive files and bundles. The fuzzer cannot guess a checksum or a hash, so they
// compute those, as a forger would.
#pragma once

#include <ranges>
#include <sstream>

#include "events/commit/erasable_bytes.hpp"
#include "events/entity/entity.hpp"
#include "events/support/buffers.hpp"
#include "tools/server/archive/archived_tasks.hpp"
#include "tools/server/export/readable_files.hpp"

namespace waybill::fuzz {

/// A commit with a partner, and a delivery that has a chunked document, an attempt, a log and an output.
inline std::string make_sample_commit() {
  CommitBuilder builder(0, 1, 1, {});
  Entity partner;
  partner.name = "p";
  partner.partner = std::make_unique<schema::PartnerT>();
  partner.partner->url = "http://partner.invalid/";
  builder.add(FrameKind::change, pack(make_change(ChangeType::put, partner, 1, "ann")));
  const Position chunk = builder.add(FrameKind::payload, "{}");
  const TaskId id = shard_count_max;
  schema::EventT event;
  event.task = format_id(id);
  event.seq = 1;
  event.partner = "p";
  event.content_at =
      builder.add(FrameKind::chunk_list, pack(schema::ChunkListT{.size = 2, .chunks = {chunk}}));
  event.spec = std::make_unique<schema::TaskSpecT>();
  event.spec->partner = "p";
  event.spec->kind = schema::Kind::transmission;
  event.spec->document = std::make_unique<schema::DocumentT>(schema::DocumentT{.id = "i", .size = 2});
  Position last = builder.add(FrameKind::event, pack(event));
  event.spec.reset();
  event.evidence_at = builder.add(FrameKind::payload, std::string_view("url\0"
                                                                       "200\0"
                                                                       "A:1\n\0"
                                                                       "B:2\n",
                                                                       17));
  for (const EventType type : {EventType::Attempted, EventType::Succeeded}) {
    event.attempt_seq = type == EventType::Succeeded ? event.seq : 0;
    ++event.seq;
    event.type = type;
    event.output_at = chunk;
    last = builder.add(FrameKind::event, pack(event), last);
  }
  last = builder.add(FrameKind::log_chunk, pack(schema::LogChunkT{.task = id, .text = "head"}));
  builder.add(FrameKind::log_chunk,
              pack(schema::LogChunkT{.task = id, .offset = 9, .text = "tail", .head_end = last}), last);
  builder.add(FrameKind::redaction, pack(schema::RedactionT{.erased = {chunk}}));
  return std::string(builder.seal(1, id)->bytes());
}

/// Each 3 bytes of `patches` are an offset and the value to write there. Throws CorruptionError if the result
/// cannot be hashed.
inline std::string make_patched_commit(std::string_view patches) {
  static const std::string sample = make_sample_commit();
  std::string bytes = sample;
  for (; patches.size() >= 3; patches.remove_prefix(3))
    bytes[(std::uint8_t(patches[0]) << 8 | std::uint8_t(patches[1])) % bytes.size()] = patches[2];
  const CommitPtr patched = Commit::open_unverified(bytes);
  patched->for_each_frame_or_gap([&](const Frame& frame) {
    if (!is_well_formed(frame.kind, frame.body) ||
        (frame.kind == FrameKind::root && frame.body.size() != sizeof(Sha256)))
      throw CorruptionError("a frame is malformed");
    const std::string_view frame_bytes = get_frame_bytes(frame);
    update_checksum(
        std::span(bytes).subspan(frame_bytes.data() - patched->bytes().data(), frame_bytes.size()));
  });
  return bytes.replace(0, sizeof(Sha256),
                       as_bytes(chain_hash(patched->base().hash, patched->compute_digest())));
}

/// Returns the paths of the readable files.
inline std::vector<std::string> derive_bundle_paths(std::string_view commit, std::string_view later_records) {
  std::string bytes(as_bytes(bundle::ProofHeader{}));
  bytes.append(as_bytes(static_cast<std::uint32_t>(commit.size()))).append(commit).append(later_records);
  bytes.append(as_bytes(sha256(bytes)));
  bundle::Proof proof(std::make_unique<std::istringstream>(bytes), [](ShardId, const ShardHead&) {});
  std::vector<std::string> paths;
  bundle::for_each_readable_file(proof, [&](const std::string& path, bundle::ContentWriter write_content) {
    write_content([](std::string_view chunk) { fast_hash(chunk); });
    paths.push_back(path);
  });
  return paths;
}

/// The first byte is the size of the patches. The rest are the records after the patched commit.
inline void fuzz_bundle(std::string_view input) {
  static const std::size_t sample_file_count = derive_bundle_paths(make_patched_commit(""), "").size();
  if (sample_file_count != 9) throw std::logic_error("the sample bundle lacks files");
  if (input.empty()) return;
  const std::string_view patches = input.substr(1, std::uint8_t(input[0]));
  try {
    for (const std::string& path :
         derive_bundle_paths(make_patched_commit(patches), input.substr(1 + patches.size()))) {
      if (path.starts_with('/') || path.contains("..")) throw std::logic_error("a path leaves the bundle");
    }
  } catch (const CorruptionError&) {
  }
}

/// The input is used as a decompressed block, as a file, and as the block table of a file that has the
/// sample.
inline void fuzz_archive(std::string_view input) {
  const auto read_file = [](std::string blocks, std::string index) {
    index.append(as_bytes(static_cast<std::uint32_t>(fast_hash(index))));
    archive::ArchivedTasks tasks({std::make_unique<std::istringstream>(blocks + index), {0, 0, 1, 1, 0}});
    tasks.file().get_search_index();
    return tasks.states().size();
  };
  const auto read_patched_file = [&](std::string_view commit_patches, std::string_view index_mask) {
    const std::string commit = make_patched_commit(commit_patches);
    const std::string block = std::string(as_bytes(std::uint64_t{commit.size()})) + commit;
    // A zstd frame with one uncompressed block (RFC 8878, 3.1.1).
    const std::string frame = std::string("\x28\xb5\x2f\xfd\x00\x20", 6)
                                  .append(as_bytes(std::uint64_t{block.size() << 3 | 1}).substr(0, 3))
                                  .append(block);
    std::string index(as_bytes(archive::SkippableFrameHeader{}));
    index.append(as_bytes(archive::BlockEntry{1, 1, std::uint32_t(frame.size()), std::uint32_t(block.size()),
                                              fast_hash(frame)}));
    index.append(
        as_bytes(archive::Trailer{.block_count = 1}).substr(0, offsetof(archive::Trailer, checksum)));
    for (auto [byte, mask] : std::views::zip(index, index_mask)) byte ^= mask;
    return read_file(frame, index);
  };
  static const std::size_t sample_task_count = read_patched_file("", "");
  if (sample_task_count != 1) throw std::logic_error("the sample file lacks its task");
  const std::function<void()> parsers[] = {
      [&] { archive::parse_block(input); }, [&] { read_file("", std::string(input)); },
      [&] { read_patched_file(input, ""); }, [&] { read_patched_file("", input); }};
  for (const auto& parse : parsers) {
    try {
      parse();
    } catch (const CorruptionError&) {
    }
  }
}

}  // namespace waybill::fuzz
