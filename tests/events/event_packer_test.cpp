#include <boost/test/unit_test.hpp>

#include "events/commit/erasable_bytes.hpp"
#include "events/support/buffers.hpp"
#include "events/task/event_packer.hpp"

namespace waybill {
namespace {

void check_packed_event(const schema::EventT& event) {
  flatbuffers::FlatBufferBuilder builder;
  const std::string bytes(pack_event(builder, event));
  BOOST_TEST_REQUIRE(is_well_formed(FrameKind::event, bytes));
  BOOST_TEST(pack(unpack<schema::Event>(bytes)) == pack(event));
}

}  // namespace

BOOST_AUTO_TEST_SUITE(event_packer)

BOOST_AUTO_TEST_CASE(every_type_of_field_reads_back_as_from_generated_packer) {
  schema::EventT event;
  check_packed_event(event);
  event.task = "0000000000020";
  event.seq = UINT32_MAX;
  event.type = schema::EventType::Failed;
  event.at = -1;
  event.spec = std::make_unique<schema::TaskSpecT>();
  event.spec->service = "report";
  event.wait_ms = 0;
  event.token_digest = UINT64_MAX;
  event.attributes.push_back(
      std::make_unique<schema::AttributeT>(schema::AttributeT{.name = "a", .value = "b"}));
  event.tracking_keys = {1, UINT64_MAX};
  event.ends_retry_wait = true;
  check_packed_event(event);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace waybill
