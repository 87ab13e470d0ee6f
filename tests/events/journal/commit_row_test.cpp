// The encoding of commits in journal.db, and reads and erasures in encoded rows.
#include "events/journal/sqlite/commit_row.hpp"

#include <algorithm>
#include <random>

#include <fmt/format.h>
#include <boost/test/unit_test.hpp>

#include "events/commit/erasable_bytes.hpp"
#include "events/commit/redaction.hpp"
#include "events/journal/sqlite/commit_store.hpp"
#include "events/journal/sqlite/journal_reader.hpp"
#include "events/support/buffers.hpp"
#include "tests/support/end_to_end.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(commit_rows)

struct CommitRowFixture {
  std::string generate_bytes(std::size_t size) {
    std::string bytes(size, 0);
    std::ranges::generate(bytes, [&] { return static_cast<char>(random()); });
    return bytes;
  }

  /// Adds an input, a Created with a key, and an Attempted.
  void add_task(std::size_t input_size) {
    schema::EventT event;
    event.task = format_id(++last_task);
    event.service = "service";
    event.input_at = builder.add(FrameKind::payload, generate_bytes(input_size));
    event.spec = std::make_unique<schema::TaskSpecT>();
    event.spec->idempotency_key = generate_bytes(36);
    const Position created = builder.add(FrameKind::event, pack(event));
    event.spec.reset();
    event.type = schema::EventType::Attempted;
    builder.add(FrameKind::event, pack(event), created);
  }

  void add_report(const std::string& message) {
    schema::EventT event;
    event.by = "the-worker";
    event.message = message;
    builder.add(FrameKind::event, pack(event));
  }

  CommitPtr seal_tasks(int task_count, std::size_t input_size) {
    for (int index = 0; index < task_count; ++index) add_task(input_size);
    return builder.seal(1, last_task);
  }

  CommitPtr seal_random_commit() {
    for (auto count = random() % 200; count > 0; --count) {
      add_task(random() % 100 ? random() % 300 : random() % 40'000);
      if (random() % 8 == 0)
        builder.add(FrameKind::log_chunk, pack(schema::LogChunkT{.text = generate_bytes(random() % 99)}));
      if (random() % 8 == 0) add_report(generate_bytes(random() % 99));
    }
    return builder.seal(1, last_task);
  }

  static std::string encode(const CommitPtr& commit) {
    std::string buffer;
    return std::string(encode_row(*commit, buffer));
  }

  static std::vector<Frame> list_frames(const CommitPtr& commit) {
    std::vector<Frame> frames;
    commit->for_each_frame([&](const Frame& frame) { frames.push_back(frame); });
    return frames;
  }

  void store_commit(const CommitPtr& commit) { store.store({&commit, 1}); }

  std::int64_t read_row_size(const CommitPtr& commit) const {
    return open_journal_file(directory.path(), Database::Mode::read_only)
        .query_integer(fmt::format("SELECT length(bytes) FROM commits WHERE id = {}", commit->number()));
  }

  /// Erases `positions` of the stored `commit`, and checks its row and the files.
  void check_erasure(const CommitPtr& commit, const std::vector<Position>& positions) {
    builder.add(FrameKind::redaction, pack(schema::RedactionT{.erased = positions}));
    const CommitPtr redaction = builder.seal(1, last_task);
    store_commit(redaction);
    while (store.apply_redactions({{0, redaction->number()}})) {
    }
    const std::string file =
        read_file(get_journal_path(directory.path())) + read_file(directory.path() / "journal.db-wal");
    const CommitPtr expected = redact_commit(commit, [&](const Frame& frame) {
      if (!std::ranges::contains(positions, frame.position)) return FrameAction::keep;
      BOOST_TEST(
          !file.contains(get_frame_bytes(frame).substr(get_frame_bytes(frame).size() - slot_bytes, 16)));
      for (const std::string_view range : list_erasable_ranges(frame.kind, frame.body))
        BOOST_TEST((range.size() < 16 || !file.contains(range)));
      return FrameAction::erase;
    });
    const auto reader = open_journal_reader(directory.path());
    BOOST_TEST((reader->read_commit(0, commit->number())->bytes() == expected->bytes()));
    BOOST_TEST(reader->find_pending_redaction(0, redaction->number()) == 0U);
  }

  std::mt19937 random{23};
  TaskId last_task = 0;
  CommitBuilder builder{0, 1, 1, {}};
  TempDirectory directory;
  CommitStore store{directory.path(), 1};
};

BOOST_FIXTURE_TEST_CASE(random_commits_and_their_redacted_copies_round_trip, CommitRowFixture) {
  int encoded_count = 0;
  for (int round = 0; round < 40; ++round) {
    const CommitPtr original = seal_random_commit();
    const CommitPtr redacted =
        redact_commit(original, [&](const Frame&) { return static_cast<FrameAction>(random() % 3); });
    for (const CommitPtr& commit : {original, redacted}) {
      const std::string row = encode(commit);
      encoded_count += row.size() < commit->bytes().size();
      BOOST_TEST((decode_row(row) == commit->bytes()), "round " << round);
    }
  }
  BOOST_TEST(encoded_count > 60);
}

BOOST_AUTO_TEST_CASE(recorded_row_decodes_to_a_commit_that_matches_its_hash) {
  const std::string row = read_file("tests/recorded/encoded_commit.row");
  BOOST_TEST(Commit::open(decode_row(row))->bytes().size() > 2 * row.size());
}

BOOST_FIXTURE_TEST_CASE(byte_search_finds_every_erasable_range_in_an_encoded_row, CommitRowFixture) {
  // Equal inputs would be the first bytes that a compressor removes.
  for (int index = 0; index < 100; ++index) {
    builder.add(FrameKind::payload, "the-input");
    builder.add(FrameKind::log_chunk, pack(schema::LogChunkT{.text = "the-log"}));
    add_report("the-message");
  }
  const std::string row = encode(builder.seal(1, 0));
  const auto count_matches = [&](std::string_view text) {
    int count = 0;
    for (auto offset = row.find(text); offset != std::string::npos; offset = row.find(text, offset + 1))
      ++count;
    return count;
  };
  for (const char* text : {"the-input", "the-log", "the-message"}) BOOST_TEST(count_matches(text) == 100);
  BOOST_TEST(count_matches("the-worker") < 10);
}

BOOST_FIXTURE_TEST_CASE(small_commit_or_document_chunk_or_format_1_commit_is_not_encoded, CommitRowFixture) {
  std::string format_1_bytes(seal_tasks(100, 256)->bytes());
  format_1_bytes[2 * sizeof(Sha256)] = 1;
  for (const CommitPtr& commit :
       {seal_tasks(1, 256), seal_tasks(2, chunk_bytes), Commit::open_unverified(format_1_bytes)})
    BOOST_TEST((encode(commit) == commit->bytes()));
}

BOOST_FIXTURE_TEST_CASE(any_flipped_bit_or_truncation_of_an_encoded_row_is_detected, CommitRowFixture) {
  const CommitPtr commit = seal_tasks(30, 8);
  const std::string row = encode(commit);
  BOOST_REQUIRE(row.size() < commit->bytes().size() / 2);
  for (std::size_t offset = 0; offset < row.size(); ++offset) {
    std::string flipped = row;
    flipped[offset] = static_cast<char>(flipped[offset] ^ 1 << random() % 8);
    BOOST_CHECK_THROW(Commit::open(decode_row(flipped)), CorruptionError);
    BOOST_CHECK_THROW(Commit::open(decode_row(row.substr(0, offset))), CorruptionError);
  }
  BOOST_CHECK_THROW(decode_row(row + '\0'), CorruptionError);
}

BOOST_FIXTURE_TEST_CASE(frames_are_read_in_ascending_descending_and_random_order, CommitRowFixture) {
  std::vector<CommitPtr> commits;
  std::vector<Frame> frames;
  for (int round = 0; round < 8; ++round) {
    CommitPtr commit = seal_random_commit();
    if (round % 4 == 3)
      commit = redact_commit(commit, [&](const Frame&) { return static_cast<FrameAction>(random() % 3); });
    store_commit(commits.emplace_back(commit));
    frames.append_range(list_frames(commit));
  }
  const auto reader = open_journal_reader(directory.path());
  const auto check_frames = [&] {
    for (const Frame& expected : frames) {
      if (random() % 2) BOOST_REQUIRE(reader->read_frame_header(0, expected.position).kind == expected.kind);
      BOOST_REQUIRE(get_frame_bytes(reader->read_frame(0, expected.position)) == get_frame_bytes(expected));
      if (random() % 16 == 0) reader->end_read_transaction();
    }
  };
  check_frames();
  std::ranges::reverse(frames);
  check_frames();
  std::ranges::shuffle(frames, random);
  check_frames();
  for (const std::size_t offset : {std::size_t{0}, sizeof(schema::CommitHeader) + 8, commit_bytes_max})
    BOOST_CHECK_THROW(reader->read_frame(0, make_position(1, offset)), CorruptionError);
}

BOOST_FIXTURE_TEST_CASE(erasure_overwrites_blocks_in_place, CommitRowFixture) {
  const CommitPtr commit = seal_tasks(200, 256);
  store_commit(commit);
  const std::int64_t row_size = read_row_size(commit);
  BOOST_REQUIRE(static_cast<std::size_t>(row_size) < commit->bytes().size() * 2 / 3);
  const std::vector<Frame> frames = list_frames(commit);
  std::vector<Position> positions;
  for (const std::size_t task : {0, 1, 77, 77, 199})
    positions.append_range(std::array{frames[3 * task].position, frames[3 * task + 1].position});
  check_erasure(commit, positions);
  BOOST_TEST(read_row_size(commit) == row_size);
}

BOOST_FIXTURE_TEST_CASE(erasure_rewrites_the_row_if_a_block_grows, CommitRowFixture) {
  const CommitPtr commit = seal_tasks(200, 1);
  store_commit(commit);
  const std::int64_t row_size = read_row_size(commit);
  const std::vector<Frame> frames = list_frames(commit);
  // The first block shrinks by a key. In the last, digests replace inputs of one byte.
  check_erasure(commit, {frames[0].position, frames[1].position, frames[594].position, frames[597].position});
  BOOST_TEST(read_row_size(commit) != row_size);
  BOOST_TEST(static_cast<std::size_t>(read_row_size(commit)) < commit->bytes().size() / 2);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
