#include "actors/executors/log_buffer.hpp"

#include <random>

#include <boost/test/unit_test.hpp>

#include "events/support/text.hpp"

namespace waybill {

BOOST_AUTO_TEST_CASE(log_chunks_are_valid_utf8_with_correct_offsets) {
  std::mt19937 random(5);
  std::string written;
  const std::string_view characters[] = {"a", "\n", "é", "€", "🚚"};
  while (written.size() < limits::mib) written += characters[random() % 5];

  for (const unsigned flush_period : {1, 2, 5, 20, 1000}) {
    LogBuffer buffer;
    std::size_t offset = 0;
    const auto check_reports = [&](schema::ReportStatus status) {
      schema::ReportT last;
      last.status = status;
      for (const auto& report : buffer.drain_to_reports(std::move(last))) {
        if (report.log_skipped > 0) BOOST_TEST(offset + 3 >= limits::log_head_bytes);
        if (report.log_skipped > 0) BOOST_TEST(report.log.size() + 6 >= limits::log_chunk_bytes_max);
        offset += report.log_skipped;
        BOOST_TEST(report.log.size() <= limits::log_chunk_bytes_max);
        BOOST_TEST((report.log == written.substr(offset, report.log.size())));
        BOOST_TEST((report.log == to_valid_utf8(report.log)));
        offset += report.log.size();
      }
    };
    for (std::string_view remaining = written; !remaining.empty();) {
      const std::string_view chunk = remaining.substr(0, random() % 65536);
      remaining.remove_prefix(chunk.size());
      buffer.append(chunk);
      if (random() % flush_period == 0) check_reports(schema::ReportStatus::progress);
    }
    check_reports(schema::ReportStatus::success);
    BOOST_TEST(offset == written.size());
  }
}

}  // namespace waybill
