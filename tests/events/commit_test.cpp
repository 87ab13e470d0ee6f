#include "events/commit/commit.hpp"

#include <cstring>

#include <boost/test/unit_test.hpp>

namespace waybill {
namespace {

struct SealedCommit {
  CommitBuilder builder{3, 8, 77, {}};
  Position first = builder.add(FrameKind::payload, std::string_view("a\0b", 3));
  Position second = builder.add(FrameKind::owner, "12345678", first);
  CommitPtr commit = builder.seal(1'000, 67);
  std::string bytes{commit->bytes()};
};

/// Returns the message of the corruption error that `read` throws, or an empty string.
std::string get_corruption_message(const std::function<void()>& read) {
  try {
    read();
    return {};
  } catch (const CorruptionError& error) {
    return error.what();
  }
}

std::string flip_bit(std::string bytes, std::size_t bit) {
  bytes[bit / 8] ^= 1 << bit % 8;
  return bytes;
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(commits, SealedCommit)

BOOST_AUTO_TEST_CASE(commit_round_trips) {
  const CommitPtr read = Commit::open(bytes);
  std::vector<Frame> frames;
  read->for_each_frame([&](const Frame& frame) { frames.push_back(frame); });
  BOOST_TEST((read->shard() == 3 && read->number() == 1 && read->head().last_task == 67));
  BOOST_REQUIRE(frames.size() == 2);
  BOOST_TEST((frames[0].position == first && frames[0].body == std::string_view("a\0b", 3)));
  BOOST_TEST((frames[1].kind == FrameKind::owner && frames[1].previous == first));
  BOOST_TEST(parse_checked_frame(read->bytes().substr(get_byte_offset(second)), 3, second).body ==
             "12345678");
}

BOOST_AUTO_TEST_CASE(commit_follows_only_its_predecessor) {
  const CommitPtr next = builder.seal(2'000, 67);
  BOOST_TEST(next->follows(commit->head()));
  BOOST_TEST(!next->follows({}));
  BOOST_TEST(!next->follows(CommitBuilder(3, 8, 78, {}).seal(1'000, 67)->head()));
}

BOOST_AUTO_TEST_CASE(every_bit_flip_and_truncation_of_commit_is_detected) {
  int undetected_count = 0;
  for (std::size_t bit = 0; bit < bytes.size() * 8; ++bit) {
    undetected_count += get_corruption_message([&] { Commit::open(flip_bit(bytes, bit)); }).empty();
  }
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    undetected_count += get_corruption_message([&] { Commit::open(bytes.substr(0, size)); }).empty();
  }
  BOOST_TEST(undetected_count == 0);
  BOOST_TEST(
      get_corruption_message([&] { Commit::open(bytes + "12345678"); }).starts_with("commit 1 of shard 3"));
}

BOOST_AUTO_TEST_CASE(every_bit_flip_and_truncation_of_frame_is_reported_with_its_commit) {
  const std::string frame = bytes.substr(get_byte_offset(second));
  const auto is_reported = [&](const std::string& corrupted) {
    return get_corruption_message([&] { parse_checked_frame(corrupted, 3, second); })
        .starts_with("commit 1 of shard 3");
  };
  int undetected_count = 0;
  for (std::size_t bit = 0; bit < frame.size() * 8; ++bit)
    undetected_count += !is_reported(flip_bit(frame, bit));
  for (std::size_t size = 0; size < frame.size(); ++size)
    undetected_count += !is_reported(frame.substr(0, size));
  BOOST_TEST(undetected_count == 0);
}

BOOST_AUTO_TEST_CASE(newer_commit_format_is_rejected_with_upgrade_hint) {
  ++bytes[2 * sizeof(Sha256)];
  BOOST_TEST(get_corruption_message([&] { Commit::open(bytes); }).ends_with("upgrade it"));
}

BOOST_AUTO_TEST_CASE(unknown_frame_kind_is_an_error) {
  builder.add(FrameKind{200}, "from a later version");
  BOOST_TEST(get_corruption_message([&] {
               Commit::open(std::string(builder.seal(2'000, 67)->bytes()));
             }).contains("unknown kind 200"));
}

BOOST_AUTO_TEST_CASE(commit_size_is_limited_to_commit_bytes_max) {
  const std::size_t free_bytes =
      commit_bytes_max - sizeof(schema::CommitHeader) - sizeof(schema::FrameHeader) - slot_bytes;
  BOOST_CHECK_THROW(builder.add(FrameKind::payload, std::string(free_bytes + 1, 'x')), std::length_error);
  builder.add(FrameKind::payload, std::string(free_bytes, 'x'));
  BOOST_TEST(builder.seal(2'000, 67)->bytes().size() == commit_bytes_max);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill
