#include "events/task/document_check.hpp"

#include <boost/test/unit_test.hpp>

#include "tests/support/fake_frame_source.hpp"

namespace waybill {
namespace {

/// Checks a task that was submitted with `submitted_content` against a journal that has `stored_content`.
std::string check_document_content(std::string_view submitted_content, std::string_view stored_content,
                                   bool has_hash = true) {
  test::FakeFrameSource frames;
  schema::EventT event;
  event.content_at = frames.add_payload(stored_content);
  event.spec = std::make_unique<schema::TaskSpecT>();
  event.spec->document = std::make_unique<schema::DocumentT>();
  event.spec->document->size = submitted_content.size();
  if (has_hash) event.spec->document->sha256 = to_hex(sha256(submitted_content));
  return check_stored_document(frames, Task{{}, pack(event)});
}

}  // namespace

BOOST_AUTO_TEST_SUITE(document_check)

BOOST_AUTO_TEST_CASE(matching_document_passes) {
  for (const std::string& content : {std::string("abc"), std::string(chunk_bytes + 1, 'a')}) {
    for (const bool has_hash : {true, false})
      BOOST_TEST(check_document_content(content, content, has_hash) == "");
  }
}

BOOST_AUTO_TEST_CASE(wrong_size_is_reported_with_both_sizes) {
  BOOST_TEST(check_document_content("abc", "ab").contains("has 2 bytes, expected 3;"));
  BOOST_TEST(check_document_content("abc", "abcd", false).contains("has 4 bytes, expected 3;"));
  BOOST_TEST(check_document_content(std::string(300'000, 'a'), std::string(300'001, 'a'))
                 .contains("has 300001 bytes, expected 300000;"));
}

BOOST_AUTO_TEST_CASE(wrong_hash_is_reported_with_both_hashes) {
  BOOST_TEST(check_document_content("abc", "abd")
                 .contains("has SHA-256 " + to_hex(sha256("abd")) + ", expected " + to_hex(sha256("abc"))));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace waybill
