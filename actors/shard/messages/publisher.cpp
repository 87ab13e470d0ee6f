#include "actors/shard/messages/publisher.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "events/support/id_text.hpp"
#include "events/support/limits.hpp"

namespace waybill {
namespace {

Subscriber get_subscriber(const Task& task) {
  return {task.is_delivery() ? EntityType::partner : EntityType::service,
          std::string(to_view(task.is_delivery() ? task.spec().partner() : task.spec().service()))};
}

void check_fan_out(const schema::SubmissionT& message, std::size_t recipient_count) {
  std::size_t bytes = pack(*message.spec).size();
  for (const auto& header : message.headers) bytes += header->name.size() + header->value.size();
  if (bytes * recipient_count <= limits::fan_out_bytes_max) return;
  throw make_too_large(
      fmt::format("the message has {} subscribers and {} bytes besides its document, and their product must "
                  "be at most {} MiB; move data into the document",
                  recipient_count, bytes, limits::fan_out_bytes_max / limits::mib));
}

}  // namespace

Reply Publisher::publish_message(std::string_view domain, schema::SubmissionT& message,
                                 std::string_view by) const {
  schema::TaskSpecT& spec = *message.spec;
  std::string& document_id = spec.document->id;
  std::vector<Task> published;
  if (!spec.idempotency_key.empty()) {
    const bool is_id_derived = document_id.empty();
    if (is_id_derived) document_id = derive_document_id(spec.idempotency_key);
    spec.fingerprint = compute_fingerprint(message);
    published = list_published_tasks(domain, spec, is_id_derived);
    // The document's id finds a repeat, so the tasks need no entries in the index of keys.
    spec.idempotency_key.clear();
  } else if (document_id.empty()) {
    document_id = "msg_" + format_id(log.allocate_task_id(time.now));
  }

  Reply reply;
  reply.document = document_id;
  std::set<Subscriber> served;
  for (const Task& task : std::views::reverse(published)) {
    reply.ids.push_back(task.state.id);
    served.insert(get_subscriber(task));
  }
  if (published.empty() || published.size() < published.front().spec().recipient_count()) {
    std::vector<Subscriber> recipients =
        subscribers.list_subscribers(domain, spec.message_type, spec.attributes);
    std::erase_if(recipients, [&](const Subscriber& subscriber) { return served.contains(subscriber); });
    spec.recipient_count = served.size() + recipients.size();
    reply.ids.append_range(create_tasks(domain, message, recipients, by));
  }
  uploads.discard_chunks(message.chunks);
  return reply;
}

std::size_t Publisher::resume_message(std::string_view domain, schema::SubmissionT& message,
                                      std::string_view by, const schema::FanOutCursorT* cursor,
                                      const RecipientHandler& on_created) const {
  schema::TaskSpecT& spec = *message.spec;
  spec.document->id = derive_document_id(std::exchange(spec.idempotency_key, {}));
  std::vector<Subscriber> recipients =
      subscribers.list_subscribers(domain, spec.message_type, spec.attributes);
  spec.recipient_count = recipients.size();
  remove_served_subscribers(recipients, cursor);
  return create_tasks(domain, message, recipients, by, on_created).size();
}

std::vector<Task> Publisher::list_published_tasks(std::string_view domain, const schema::TaskSpecT& spec,
                                                  bool is_id_derived) const {
  std::vector<Task> published;
  for (TaskId id = task_id_end; (id = index.find_by_document(domain, spec.document->id, id));) {
    std::optional<Task> task = tasks.find_task(id);
    if (!task || task->state.is_erased || !task->spec().message_type() || task->spec().resubmitted_from())
      continue;
    if (task->spec().fingerprint() == spec.fingerprint) {
      published.push_back(std::move(*task));
    } else if (is_id_derived) {
      throw RequestError(ErrorKind::conflict, "idempotency_conflict",
                         fmt::format("idempotency_key \"{}\" was used for a different message, with task {}; "
                                     "use a new key",
                                     spec.idempotency_key, format_id(id)));
    }
  }
  return published;
}

std::vector<TaskId> Publisher::create_tasks(std::string_view domain, schema::SubmissionT& message,
                                            std::span<const Subscriber> recipients, std::string_view by,
                                            const RecipientHandler& on_created) const {
  SubmissionValidator validator = creator.make_validator(domain);
  validator.validate(message);
  uploads.check_chunks(message.chunks);
  check_fan_out(message, recipients.size());
  const bool has_jobs = std::ranges::contains(recipients, EntityType::service, &Subscriber::type);
  const std::string job_input = has_jobs ? make_message_input(message) : "";

  // Creating a task consumes the submission's spec, and only the first stores the content.
  const std::unique_ptr<schema::TaskSpecT> spec = std::move(message.spec);
  TaskCreator::StoredDocuments documents;
  std::vector<TaskId> ids;
  for (const Subscriber& recipient : recipients) {
    const bool is_job = recipient.type == EntityType::service;
    message.spec = clone(spec);
    (is_job ? message.spec->service : message.spec->partner) = recipient.name;
    message.input = is_job ? job_input : "";
    // Jobs come last, and have no headers.
    if (is_job) message.headers.clear();
    const auto notify = [&](TaskId) {
      if (on_created) on_created(recipient);
    };
    ids.push_back(creator.create_task(validator, domain, message, by, documents, std::cref(notify)));
    tasks.passivate_idle_tasks();
  }
  return ids;
}

}  // namespace waybill
