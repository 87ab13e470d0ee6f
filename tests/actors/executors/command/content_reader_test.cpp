#include "actors/executors/delivery/content_reader.hpp"

#include <boost/test/unit_test.hpp>

#include "tests/support/fake_frame_source.hpp"

namespace waybill {
namespace {

/// A document of three chunks, which takes five reads.
struct ChunkedDocumentFixture {
  static constexpr std::size_t read_bytes_max = chunk_bytes / 2;
  static constexpr int read_count = 5;

  /// The attempt has the hash of `content`, and the journal has `stored_content`.
  delivery::ContentReader open_reader(const std::string& stored_content) {
    source = {};
    attempt.content_at = source.add_payload(stored_content);
    attempt.document = std::make_unique<schema::DocumentT>();
    attempt.document->sha256 = to_hex(sha256(content));
    return {attempt, frames.emplace(factory)};
  }

  static void read_to_end(delivery::ContentReader& reader, std::string& output) {
    for (std::string_view bytes; !(bytes = reader.read_chunk(read_bytes_max)).empty();) output += bytes;
  }

  const std::string content = std::string(chunk_bytes, 'a') + std::string(chunk_bytes, 'b') + "end";
  test::FakeFrameSource source;
  const FrameSourceFactory factory = [this] { return std::make_unique<test::FakeFrameSource>(source); };
  std::optional<delivery::LazyFrameSource> frames;
  schema::AttemptT attempt;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(content_reader, ChunkedDocumentFixture)

BOOST_AUTO_TEST_CASE(matching_hash_passes_after_rewind_at_any_offset) {
  for (int rewind_index = 0; rewind_index <= read_count + 1; ++rewind_index) {
    BOOST_TEST_INFO_SCOPE("rewind_index " << rewind_index);
    auto reader = open_reader(content);
    for (int index = 0; index < rewind_index; ++index) reader.read_chunk(read_bytes_max);
    if (rewind_index > 0) reader.rewind();
    std::string output;
    read_to_end(reader, output);
    BOOST_TEST((output == content));
  }
}

BOOST_AUTO_TEST_CASE(wrong_hash_throws_before_last_chunk_after_rewind_at_any_offset) {
  for (const std::size_t corrupt_offset : {std::size_t{0}, chunk_bytes, content.size() - 1}) {
    std::string stored_content = content;
    stored_content[corrupt_offset] = '!';
    const auto names_both_hashes = [&](const std::runtime_error& error) {
      return std::string_view(error.what())
          .contains(to_hex(sha256(stored_content)) + ", expected " + to_hex(sha256(content)));
    };
    for (int rewind_index = 0; rewind_index < read_count; ++rewind_index) {
      BOOST_TEST_INFO_SCOPE("corrupt_offset " << corrupt_offset << ", rewind_index " << rewind_index);
      auto reader = open_reader(stored_content);
      for (int index = 0; index < rewind_index; ++index) reader.read_chunk(read_bytes_max);
      if (rewind_index > 0) reader.rewind();
      // The second pass follows a rewind after the exception.
      for (int pass = 0; pass < 2; ++pass) {
        std::string output;
        BOOST_CHECK_EXCEPTION(read_to_end(reader, output), std::runtime_error, names_both_hashes);
        BOOST_TEST(output.size() == 2 * chunk_bytes);
        reader.rewind();
      }
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace waybill
