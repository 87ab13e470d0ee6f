#include "events/task/event_packer.hpp"

#include <array>
#include <ranges>

namespace waybill {
namespace {

/// Collects the fields that are set. Every default in Event is zero.
class EventPacker {
 public:
  explicit EventPacker(flatbuffers::FlatBufferBuilder& builder) : builder_(builder) {}

  /// `fields` are all of the table's, in the order of the schema.
  [[gnu::always_inline]] flatbuffers::uoffset_t pack_table(const auto&... fields) {
    static_assert(sizeof...(fields) <= field_count_max);
    flatbuffers::voffset_t index = 0;
    (add_field(flatbuffers::FieldIndexToOffset(index++), fields), ...);
    return write_table();
  }

 private:
  static constexpr std::size_t field_count_max = 64;

  struct FieldList {
    void add(flatbuffers::voffset_t id, std::uint64_t value) { fields[count++] = {id, value}; }
    const auto* begin() const { return fields.data(); }
    const auto* end() const { return fields.data() + count; }

    struct Field {
      flatbuffers::voffset_t id;
      std::uint64_t value;
    };
    std::array<Field, field_count_max> fields;
    std::size_t count = 0;
  };

  template <class Scalar>
    requires std::is_integral_v<Scalar> || std::is_enum_v<Scalar>
  [[gnu::always_inline]] void add_field(flatbuffers::voffset_t id, Scalar value) {
    static_assert(sizeof value != 2);
    if (value == Scalar{}) return;
    (sizeof value == 8   ? longs_
     : sizeof value == 4 ? ints_
                         : bytes_)
        .add(id, static_cast<std::uint64_t>(value));
  }
  [[gnu::always_inline]] void add_field(flatbuffers::voffset_t id,
                                        const flatbuffers::Optional<std::int64_t>& value) {
    if (value) longs_.add(id, *value);
  }
  [[gnu::always_inline]] void add_field(flatbuffers::voffset_t id, const std::ranges::range auto& items) {
    if (!items.empty()) offsets_.add(id, write_object(items));
  }
  template <class Object>
  [[gnu::always_inline]] void add_field(flatbuffers::voffset_t id, const std::unique_ptr<Object>& object) {
    if (object) offsets_.add(id, Object::TableType::Pack(builder_, object.get()).o);
  }

  [[gnu::noinline, gnu::flatten]] flatbuffers::uoffset_t write_object(const std::string& text) {
    return builder_.CreateString(text).o;
  }
  flatbuffers::uoffset_t write_object(const std::vector<std::uint64_t>& numbers) {
    return builder_.CreateVector(numbers).o;
  }
  flatbuffers::uoffset_t write_object(const std::vector<std::unique_ptr<schema::AttributeT>>& attributes) {
    std::vector<flatbuffers::Offset<schema::Attribute>> offsets;
    for (const auto& attribute : attributes)
      offsets.push_back(schema::Attribute::Pack(builder_, attribute.get()));
    return builder_.CreateVector(offsets).o;
  }

  /// The largest fields come first, which needs the least padding.
  [[gnu::flatten]] flatbuffers::uoffset_t write_table() {
    const flatbuffers::uoffset_t start = builder_.StartTable();
    for (const auto [id, value] : longs_) builder_.AddElement<std::uint64_t>(id, value);
    for (const auto [id, value] : offsets_) builder_.AddOffset(id, flatbuffers::Offset<void>(value));
    for (const auto [id, value] : ints_) builder_.AddElement<std::uint32_t>(id, value);
    for (const auto [id, value] : bytes_) builder_.AddElement<std::uint8_t>(id, value);
    return builder_.EndTable(start);
  }

  flatbuffers::FlatBufferBuilder& builder_;
  FieldList longs_, offsets_, ints_, bytes_;
};

}  // namespace

std::string_view pack_event(flatbuffers::FlatBufferBuilder& builder, const schema::EventT& event) {
  // This does not compile unless it names every field. A deprecated field would shift the later ids.
  const auto& [task, seq, type, at, by, domain, service, partner, queue, status, run_state, retries,
               long_running, spec, next_attempt_at, node, worker, lease_ms, claim_id, incarnation,
               counted_until, attempt_seq, report, message, transport_time_ms, wait_ms, final, progress,
               resubmit, other_task, input_at, content_at, output_at, order, turn, cause, first_attempt_at,
               failed_by, keeps_result, evidence_at, token_digest, is_workflow, workflow_at, child_event_at,
               step_seq, discards_results, headers_at, creation_at, traceparent, tracestate, attributes,
               output, output_size, is_inbound, mdn_at, acknowledgement, tracking_at, tracking_keys,
               ends_retry_wait] = event;
  static_assert(schema::Event::VT_ENDS_RETRY_WAIT == 4 + 2 * 58);
  builder.Clear();
  builder.Finish(flatbuffers::Offset<schema::Event>(EventPacker(builder).pack_table(
      task, seq, type, at, by, domain, service, partner, queue, status, run_state, retries, long_running,
      spec, next_attempt_at, node, worker, lease_ms, claim_id, incarnation, counted_until, attempt_seq,
      report, message, transport_time_ms, wait_ms, final, progress, resubmit, other_task, input_at,
      content_at, output_at, order, turn, cause, first_attempt_at, failed_by, keeps_result, evidence_at,
      token_digest, is_workflow, workflow_at, child_event_at, step_seq, discards_results, headers_at,
      creation_at, traceparent, tracestate, attributes, output, output_size, is_inbound, mdn_at,
      acknowledgement, tracking_at, tracking_keys, ends_retry_wait)));
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

}  // namespace waybill
