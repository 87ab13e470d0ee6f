#include "tools/server/export/readable_files.hpp"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "events/support/json/document.hpp"
#include "events/task/attempt_records.hpp"
#include "events/task/detail.hpp"
#include "events/task/event_json.hpp"
#include "events/task/task.hpp"
#include "events/task/task_frames.hpp"
#include "events/task/workflow_entries.hpp"
#include "events/task/workflow_json.hpp"
#include "tools/server/api/partners/as2_json.hpp"
#include "tools/server/api/partners/partner_json.hpp"
#include "tools/server/api/task_json/task_json.hpp"
#include "tools/server/export/partner_history.hpp"

namespace waybill::bundle {
namespace {

constexpr std::string_view readme_template =
    R"(This directory is an evidence bundle, written by `waybill export`.

  Tasks:     {}
  Head:      {}:{}:{}
  Checksum:  {}

tasks.jsonl                One line for each task
tasks/ID/task.json         The task
tasks/ID/input.json        Its input
tasks/ID/output.json       Its last output
tasks/ID/events.jsonl      Its events, oldest first
tasks/ID/attempts.json     Its attempts: where each went, what was sent and what came back
tasks/ID/partner.json      The partner's settings at each attempt, with credentials by name only
tasks/ID/document.*        The document, byte for byte
{}tasks/ID/log.txt           The log
tasks/ID/erased.txt        Present if the task's data was erased
proof.bin                  The journal's records, from which every other file is derived

To check the bundle, get the head from a source that you trust, and run:

  waybill verify DIRECTORY --head HEAD

That proves that the journal has everything shown here. To also show that nothing was left out since the
export, compare the checksum with the one that `waybill export` printed.
)";

/// Only in a bundle that has such a file, so that the README of earlier bundles stays the same.
constexpr std::string_view workflow_readme_line =
    "tasks/ID/workflow.jsonl    A workflow's checkpoints and signals, including those that a restart "
    "discarded\n";

constexpr std::string_view mdn_readme_line =
    "tasks/ID/mdn-N.eml         The AS2 receipt of attempt N, byte for byte, with its signature\n";

/// The proof cannot show why it lacks a partner's settings, so this names both causes.
constexpr std::string_view omitted_settings_note =
    "The settings are omitted because a URL of this partner may contain a credential, which a proof cannot "
    "mask, or because the journal no longer has them. url is this attempt's URL, with credentials masked.";

// The API's objects gain members over time. These lists keep a bundle's files the same.
constexpr std::string_view task_members[] = {"id",
                                             "domain",
                                             "status",
                                             "run_state",
                                             "service",
                                             "partner",
                                             "queue",
                                             "retry",
                                             "priority",
                                             "timeout_ms",
                                             "idempotency_key",
                                             "mediation_key",
                                             "parent",
                                             "after",
                                             "attributes",
                                             "origin",
                                             "schedule",
                                             "resubmitted_from",
                                             "resubmitted_as",
                                             "retries",
                                             "transport_message",
                                             "created_at",
                                             "updated_at",
                                             "erased_at"};
constexpr std::string_view partner_members[] = {
    "name",   "url",     "retry",    "rate",      "concurrency", "ordered",     "queue",       "timeout_ms",
    "window", "breaker", "host_key", "file_name", "upload",      "credentials", "header_names"};

/// The content type only selects one of these constants.
std::string_view get_document_extension(std::string_view content_type) {
  constexpr std::pair<std::string_view, std::string_view> extensions[] = {
      {"json", "json"}, {"xml", "xml"}, {"/edi", "edi"}, {"/pdf", "pdf"}, {"/csv", "csv"}, {"text/", "txt"}};
  const std::string type = absl::AsciiStrToLower(std::string(content_type.substr(0, content_type.find(';'))));
  for (const auto& [substring, extension] : extensions) {
    if (type.contains(substring)) return extension;
  }
  return "bin";
}

/// Returns the JSON value that `write_value` writes, and a line break.
std::string make_json_line(absl::FunctionRef<void(JsonWriter&)> write_value) {
  std::string text;
  JsonWriter json(text);
  write_value(json);
  return text + '\n';
}

/// Writes the named members of the object that `write_object` writes, into an open object.
void copy_members(JsonWriter& output, json::Names names, absl::FunctionRef<void(JsonWriter&)> write_object) {
  const std::string text = make_json_line(write_object);
  const json::Document document(text);
  for (const std::string_view name : names) output.key(name).raw(document.root()[name].get_raw_json());
}

void write_document_summary(JsonWriter& json, const schema::DocumentT& document) {
  json.begin_object().key("id").string_or_null(document.id);
  json.key("content_type")
      .string_or_null(document.content_type)
      .key("size")
      .number(document.size)
      .end_object();
}

class ReadableFiles {
 public:
  ReadableFiles(Proof& proof, FileVisitor visit) : proof_(proof), frames_(proof.frames()), visit_(visit) {
    for (const Position position : frames_.list_positions(FrameKind::change))
      partners_.add_frame(frames_.read_frame(proof.shard(), position));
  }

  void visit_files() {
    const bool has_workflow =
        std::ranges::any_of(proof_.tasks(), [](const auto& task) { return task.second.has_entries; });
    visit_text(
        "README.txt",
        fmt::format(
            readme_template, proof_.tasks().size(), proof_.shard(), proof_.head().number,
            to_hex(proof_.head().hash), to_hex(proof_.checksum()),
            std::string(has_workflow ? workflow_readme_line : "").append(has_mdn() ? mdn_readme_line : "")));
    visit_("tasks.jsonl", [&](ChunkSink sink) {
      for (const auto& [id, task] : proof_.tasks()) sink(make_task_json(task));
    });
    for (const auto& [id, task] : proof_.tasks())
      visit_task_files(fmt::format("tasks/{}/", format_id(id)), task);
  }

 private:
  void visit_task_files(const std::string& directory, const TaskState& state) {
    const Task task = read_task(frames_, state);
    HistoryIndex history;
    history.update(frames_, state);
    visit_text(directory + "task.json", make_task_json(state));
    visit_(directory + "events.jsonl", [&](ChunkSink sink) {
      for (const Position position : history.events)
        sink(event_json(read_event(frames_, state.id, position)) + '\n');
    });
    visit_attempt_list(directory + "attempts.json", history, [&](JsonWriter& json, std::size_t index) {
      write_attempt(json, read_attempt(frames_, state, history, index));
    });
    if (task.is_delivery()) {
      visit_attempt_list(directory + "partner.json", history, [&](JsonWriter& json, std::size_t index) {
        write_partner_at_attempt(json, state, history, index);
      });
    }
    if (has_erased_data(state))
      return visit_text(directory + "erased.txt", "The data of this task was erased.\n");
    visit_payload(directory + "input.json", task.creation().input_at());
    if (state.outcome)
      visit_payload(directory + "output.json", read_event(frames_, state.id, state.outcome).output_at());
    if (const schema::Document* document = task.spec().document()) {
      visit_payload(
          fmt::format("{}document.{}", directory, get_document_extension(to_view(document->content_type()))),
          task.creation().content_at());
    }
    for (std::size_t index = 0; index < history.attempts.size(); ++index) {
      if (const Position outcome = history.attempts[index].outcome)
        visit_payload(fmt::format("{}mdn-{}.eml", directory, index + 1),
                      read_event(frames_, state.id, outcome).mdn_at());
    }
    if (state.has_entries) {
      visit_(directory + "workflow.jsonl", [&](ChunkSink sink) {
        for (const Position position : history.events) {
          if (const auto entry = read_stored_entry(frames_, state.id, position))
            sink(make_json_line([&](JsonWriter& json) { write_entry(json, *entry); }));
        }
      });
    }
    if (const TaskLog log = read_log(frames_, state); !log.text.empty())
      visit_text(directory + "log.txt", log.text);
  }

  bool has_mdn() {
    return std::ranges::any_of(frames_.list_positions(FrameKind::event), [&](Position position) {
      return get_root<schema::Event>(frames_.read_frame(proof_.shard(), position).body).mdn_at() != 0;
    });
  }

  /// A task that was erased in the archive has no Erased event.
  bool has_erased_data(const TaskState& task) {
    bool is_erased = task.is_erased;
    for_each_task_frame(frames_, task, [&](const Frame& frame, Position) { is_erased |= frame.is_erased(); });
    return is_erased;
  }

  std::string make_task_json(const TaskState& state) {
    const schema::TaskDetailT task = describe_task(frames_, state, /*value_bytes_max=*/0);
    return make_json_line([&](JsonWriter& json) {
      copy_members(json.begin_object(), task_members,
                   [&](JsonWriter& object) { api::write_task(object, task); });
      if (task.spec->is_inbound) json.key("inbound").boolean(true);
      if (task.spec->document) write_document_summary(json.key("document"), *task.spec->document);
      json.end_object();
    });
  }

  /// One attempt a line.
  void visit_attempt_list(const std::string& path, const HistoryIndex& history,
                          absl::FunctionRef<void(JsonWriter&, std::size_t attempt_index)> write_item) {
    visit_(path, [&](ChunkSink sink) {
      sink("{\"attempts\":[\n");
      for (std::size_t index = 0; index < history.attempts.size(); ++index) {
        if (index) sink(",");
        sink(make_json_line([&](JsonWriter& json) { write_item(json, index); }));
      }
      sink("]}\n");
    });
  }

  void write_partner_at_attempt(JsonWriter& json, const TaskState& task, const HistoryIndex& history,
                                std::size_t attempt_index) {
    const Position attempted = history.attempts[attempt_index].attempted;
    const ShardId shard = proof_.shard();
    const Position position = partners_.find_settings(
        get_root<schema::Event>(frames_.read_frame(shard, attempted).body), attempted);
    json.begin_object().key("number").number(attempt_index + 1);
    if (position) {
      const auto change = unpack<schema::Change>(frames_.read_frame(shard, position).body);
      json.key("changed_at").time(change.at).key("changed_by").string(change.by);
      Entity partner;
      apply(partner, change);
      copy_members(json.key("settings").begin_object(), partner_members,
                   [&](JsonWriter& object) { api::write_partner(object, partner); });
      if (partner.partner->as2) api::write_as2_settings(json.key("as2"), partner.partner->as2.get());
      json.end_object();
    } else {
      json.key("settings").null().key("note").string(omitted_settings_note);
      json.key("partner").string(to_view(read_event(frames_, task.id, attempted).partner()));
      constexpr std::string_view attempt_members[] = {"url"};
      copy_members(json, attempt_members, [&](JsonWriter& object) {
        write_attempt(object, read_attempt(frames_, task, history, attempt_index));
      });
    }
    json.end_object();
  }

  /// Visits no file for position 0.
  void visit_payload(const std::string& path, Position position) {
    if (!position) return;
    visit_(path, [&](ChunkSink sink) {
      for (const Position chunk : locate_payload(frames_, proof_.shard(), position).chunks)
        sink(read_chunk(frames_, proof_.shard(), chunk));
    });
  }

  void visit_text(const std::string& path, std::string_view text) {
    visit_(path, [&](ChunkSink sink) { sink(text); });
  }

  Proof& proof_;
  archive::PartialJournal& frames_;
  FileVisitor visit_;
  PartnerHistory partners_;
};

}  // namespace

void for_each_readable_file(Proof& proof, FileVisitor visit) try {
  ReadableFiles(proof, visit).visit_files();
} catch (const std::out_of_range& error) {
  // As from log chunks whose offsets overlap.
  throw CorruptionError(fmt::format("its frames are inconsistent: {}", error.what()));
}

}  // namespace waybill::bundle
