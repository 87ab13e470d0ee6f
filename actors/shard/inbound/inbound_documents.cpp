#include "actors/shard/inbound/inbound_documents.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "events/inbound/inbound_document.hpp"

namespace waybill {

Reply InboundDocuments::handle_request(const Request& request, schema::ReceiveT& receive) const {
  const schema::TaskSpecT& spec = *receive.document->spec;
  if (!queues.find_partner(request.domain, spec.partner))
    throw make_not_found(fmt::format("there is no partner {}", spec.partner));

  Reply reply;
  reply.document = spec.document->id;
  reply.ids = list_document_tasks(request.domain, reply.document);
  reply.created = reply.ids.empty();
  const bool is_conflict =
      !reply.created && to_view(tasks.find_task(reply.ids.front()).value().spec().document()->sha256()) !=
                            spec.document->sha256;
  if (is_conflict) {
    throw RequestError(ErrorKind::conflict, "idempotency_conflict",
                       fmt::format("the idempotency key was used for a different document, with task {}; use "
                                   "a new key",
                                   format_id(reply.ids.front())));
  }
  if (reply.created) {
    create_task(request, receive);
    reply.ids = list_document_tasks(request.domain, reply.document);
  }
  uploads.discard_chunks(receive.document->chunks);
  // So that the reply has any error in the envelopes.
  acknowledgements.handle_task(reply.ids.at(0));
  reply.task = replies.describe(tasks.find_state(reply.ids.at(0)).value(),
                                /*is_new_document=*/reply.ids.size() == 1);
  return reply;
}

bool InboundDocuments::is_waiting_for_match(const Reply& reply) const {
  return !reply.ids.empty() && acknowledgements.is_waiting_for_match(reply.ids.front());
}

void InboundDocuments::complete_waiting_replies() {
  for (; !waiting_replies.empty(); waiting_replies.pop_front()) {
    auto& [handler, reply] = waiting_replies.front();
    const TaskId id = reply.ids.front();
    bool is_waiting = false;
    skip_if_corrupt(id, [&] {
      acknowledgements.handle_task(id);
      is_waiting = is_waiting_for_match(reply);
      // A task that has been erased or removed meanwhile keeps its earlier description.
      if (const std::optional<TaskState> state = tasks.find_state(id);
          !is_waiting && state && !state->is_erased)
        reply.task = replies.describe(*state, /*is_new_document=*/reply.ids.size() == 1);
    });
    if (is_waiting) return;
    log.defer_reply(std::move(handler), std::move(reply));
  }
}

void InboundDocuments::complete_unfinished_tasks() {
  for (const TaskId id : std::exchange(unfinished_tasks, {}))
    skip_if_corrupt(id, [&] { complete_task(tasks.find_task(id).value()); });
}

std::vector<TaskId> InboundDocuments::list_document_tasks(std::string_view domain,
                                                          std::string_view document) const {
  std::vector<TaskId> ids;
  TaskId inbound = 0;
  for (TaskId id = task_id_end; (id = index.find_by_document(domain, document, id));) {
    const std::optional<Task> task = tasks.find_task(id);
    if (!task || task->state.is_erased || task->spec().resubmitted_from()) continue;
    if (task->spec().is_inbound()) inbound = id;
    if (to_view(task->spec().message_type()) == document_received_type) ids.push_back(id);
  }
  if (!inbound) return {};
  ids.push_back(inbound);
  std::ranges::reverse(ids);
  return ids;
}

void InboundDocuments::create_task(const Request& request, schema::ReceiveT& receive) const {
  schema::SubmissionT& submission = *receive.document;
  SubmissionValidator validator = creator.make_validator(request.domain);
  validator.validate(submission);
  uploads.check_chunks(submission.chunks);

  TaskCreator::StoredDocuments documents;
  command::Create create = creator.prepare_task(validator, request.domain, submission, documents);
  if (!receive.evidence.empty()) create.evidence_at = log.append_payload(receive.evidence);
  if (!receive.output.empty()) create.output_at = log.append_payload(receive.output);
  if (!receive.mdn.empty()) create.mdn_at = log.append_payload(receive.mdn);
  complete_task(lifecycle.create_inbound_task(std::move(create), request.by));
}

void InboundDocuments::complete_task(const Task& inbound) const {
  const std::string_view by = to_view(inbound.creation().by());
  std::string failure;
  try {
    schema::SubmissionT message = make_received_message(log, inbound);
    publisher.publish_message(inbound.domain(), message, by);
  } catch (const RequestError& error) {
    failure = fmt::format("the document is stored, but {} was not published: {}", document_received_type,
                          error.what());
  }
  lifecycle.end_inbound_task(tasks.activate_existing(inbound.state.id), settings.name, std::move(failure));
}

}  // namespace waybill
