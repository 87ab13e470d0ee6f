// Tests that erasing, removing and restoring frames keeps a commit's hash, and that nothing else does.
#include "events/commit/redaction.hpp"

#include <cstring>
#include <random>

#include <boost/test/unit_test.hpp>

#include "events/support/buffers.hpp"

namespace waybill {
BOOST_AUTO_TEST_SUITE(redactions)

constexpr std::string_view customer_marker = "customer-data";

std::string make_created_event() {
  const std::string marker(customer_marker);
  schema::EventT event;
  event.task = "the-task";
  event.message = marker;
  schema::TaskSpecT& spec = *(event.spec = std::make_unique<schema::TaskSpecT>());
  spec.service = "the-service";
  spec.idempotency_key = spec.mediation_key = marker;
  spec.fingerprint = 0x1122334455667788;
  spec.document = std::make_unique<schema::DocumentT>(schema::DocumentT{.id = marker, .sha256 = marker});
  spec.origin = std::make_unique<schema::OriginT>(schema::OriginT{.name = marker, .link = marker});
  spec.attributes.push_back(
      std::make_unique<schema::AttributeT>(schema::AttributeT{.name = "email", .value = marker}));
  return pack(event);
}

CommitPtr make_sample_commit(int format) {
  const std::vector<std::pair<FrameKind, std::string>> frames{
      {FrameKind::payload, std::string(customer_marker)},
      {FrameKind::event, make_created_event()},
      {FrameKind::owner, "north"},
      {FrameKind::log_chunk, pack(schema::LogChunkT{.task = 7, .text = std::string(customer_marker)})},
      {FrameKind::payload, ""}};
  if (format == 2) {
    CommitBuilder builder(3, 8, 77, {});
    for (const auto& [kind, body] : frames) builder.add(kind, body);
    return builder.seal(1'000, 67);
  }
  std::string bytes(as_bytes(schema::CommitHeader({}, {}, 1, 3, 8, false, 1, 1'000, 77, 67)));
  for (const auto& [kind, body] : frames)
    append_frame(bytes, schema::FrameHeader(0, body.size(), 0, kind, SlotContent::none, false), body);
  std::memcpy(bytes.data(), sha256(std::string_view(bytes).substr(sizeof(Sha256))).data(), sizeof(Sha256));
  return Commit::open(bytes);
}

std::vector<Position> list_positions(const Commit& commit) {
  std::vector<Position> positions;
  commit.for_each_frame([&](const Frame& frame) { positions.push_back(frame.position); });
  return positions;
}

/// Returns nothing if the bytes are rejected.
std::optional<Sha256> compute_proven_digest(const std::string& bytes) try {
  return extend_format_1_digest({}, Commit::open(bytes));
} catch (const CorruptionError&) {
  return std::nullopt;
}

BOOST_AUTO_TEST_CASE(erasure_leaves_the_facts_and_no_customer_data) {
  for (const int format : {1, 2}) {
    const CommitPtr erased =
        redact_commit(make_sample_commit(format), [](const Frame&) { return FrameAction::erase; });
    BOOST_TEST(!erased->bytes().contains(customer_marker));
    erased->for_each_frame([](const Frame& frame) {
      if (frame.kind != FrameKind::event) return;
      const auto event = unpack<schema::Event>(frame.body);
      BOOST_TEST((event.task == "the-task" && event.spec->service == "the-service"));
      BOOST_TEST((event.message.empty() && event.spec->fingerprint == 0 && event.spec->document->id.empty()));
      BOOST_TEST(
          (event.spec->attributes.at(0)->name == "email" && event.spec->attributes.at(0)->value.empty()));
    });
  }
}

BOOST_AUTO_TEST_CASE(equal_commits_have_different_hashes_so_erased_bytes_cannot_be_guessed) {
  BOOST_TEST((make_sample_commit(2)->head().hash != make_sample_commit(2)->head().hash));
}

BOOST_AUTO_TEST_CASE(random_redactions_keep_the_hash_and_positions_and_merge_back) {
  std::mt19937 random(17);
  for (int round = 0; round < 300; ++round) {
    const CommitPtr original = make_sample_commit(1 + round % 2);
    CommitPtr redacted = original;
    for (int step = 0; step < 3; ++step) {
      std::vector<Position> expected_positions;
      redacted = redact_commit(redacted, [&](const Frame& frame) {
        const auto action = static_cast<FrameAction>(random() % 3);
        if (action != FrameAction::remove) expected_positions.push_back(frame.position);
        return action;
      });
      BOOST_REQUIRE(list_positions(*redacted) == expected_positions);
      BOOST_REQUIRE(compute_proven_digest(std::string(redacted->bytes())) ==
                    extend_format_1_digest({}, original));
      BOOST_REQUIRE(add_slots(merge_commits(redacted, original))->bytes() == add_slots(original)->bytes());
    }
  }
}

BOOST_AUTO_TEST_CASE(changed_byte_of_a_redacted_commit_is_detected_even_with_new_checksums) {
  for (const int format : {1, 2}) {
    const CommitPtr redacted = redact_commit(make_sample_commit(format), [](const Frame& frame) {
      return frame.kind == FrameKind::owner ? FrameAction::remove : FrameAction::erase;
    });
    const auto expected = compute_proven_digest(std::string(redacted->bytes()));
    redacted->for_each_frame_or_gap([&](const Frame& frame) {
      const std::size_t body_offset = frame.body.data() - redacted->bytes().data();
      for (std::size_t index = 0; index < frame.body.size(); ++index) {
        std::string forged(redacted->bytes());
        forged[body_offset + index] ^= 1;
        update_checksum(std::span(forged).subspan(body_offset - sizeof(schema::FrameHeader)));
        BOOST_REQUIRE(compute_proven_digest(forged) != expected);
      }
    });
  }
}

BOOST_AUTO_TEST_CASE(copies_of_different_commits_do_not_merge) {
  BOOST_CHECK_THROW(merge_commits(make_sample_commit(2), make_sample_commit(2)), CorruptionError);
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill
