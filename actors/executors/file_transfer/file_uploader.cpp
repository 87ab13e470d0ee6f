#include "actors/executors/file_transfer/file_uploader.hpp"

#include <fmt/format.h>

#include "actors/executors/file_transfer/file_name.hpp"
#include "actors/executors/file_transfer/poll_check.hpp"
#include "events/support/text.hpp"
#include "events/support/url.hpp"
#include "events/task/evidence.hpp"

namespace waybill::delivery {
namespace {

constexpr std::size_t file_name_bytes_max = 255;
/// A rollback has its own timeout, since the attempt's may be what failed.
constexpr Millis rollback_timeout_ms = 5'000;

}  // namespace

FileUploader::FileUploader(const Assignment& first, const TransportContext& transport_context,
                           Canceller& canceller)
    : context_{Endpoint(first, transport_context.vault), transport_context, canceller},
      frames_(transport_context.frames) {}

schema::ReportT FileUploader::upload(const Assignment& assignment) {
  const schema::AttemptT& attempt = assignment.attempt;
  if (attempt.needs_new_session || !attempt.document || system_clock().steady() >= login_expires_at_)
    directory_.reset();
  context_.deadline = system_clock().steady() + get_timeout_ms(assignment);
  const bool is_login_reused = directory_ != nullptr;

  schema::ReportT report = make_report(attempt, schema::ReportStatus::fail);
  std::optional<FileCommit> commit;
  std::string file_url;
  std::optional<ReplyCode> reply_code;
  try {
    if (attempt.document) {
      const std::string name = get_file_name(attempt);
      file_url = context_.endpoint.url.text + percent_encode(name);
      ContentReader content(attempt, frames_);
      reply_code =
          commit.emplace(attempt, name, context_.endpoint.settings->upload).run(open_directory(), content);
      report.message = "stored as " + name;
    } else {
      open_directory().check_exists();
      report.message = "logged in and found the directory";
      if (const auto& poll = context_.endpoint.settings->poll; poll && !poll->directory.empty()) {
        // The server may allow only one login at a time.
        directory_.reset();
        report.message += ", and poll.directory" + check_poll_directory(context_);
      } else if (poll) {
        report.message += check_poll_renames(open_directory(), *poll);
      }
    }
    report.status = schema::ReportStatus::success;
  } catch (const ConnectionError& error) {
    directory_.reset();
    reply_code = error.reply_code;
    const bool is_stale = is_login_reused && !commit->needs_rollback() && context_.get_remaining_ms() > 0;
    report.cause = is_stale ? schema::FailureCause::stale_session : error.cause;
    report.message = error.what();
  } catch (const TransferError& error) {
    reply_code = error.reply_code;
    report.cause = error.cause;
    report.retry = error.cause != schema::FailureCause::uncertain;
    report.message = error.what();
  } catch (const std::exception& error) {
    report.message = error.what();
  }

  if (commit && report.status != schema::ReportStatus::success) roll_back(*commit);
  remaining_files_note_ = commit ? commit->describe_remaining_files() : "";
  report.message = to_valid_utf8(report.message + remaining_files_note_);
  report.evidence = encode_evidence({.url = file_url, .status_code = reply_code});
  return report;
}

RemoteDirectory& FileUploader::open_directory() {
  if (!directory_) {
    directory_ = open_remote_directory(context_);
    login_expires_at_ = system_clock().steady() + context_.transport_context.connection_max_age_ms;
  }
  return *directory_;
}

std::string FileUploader::get_file_name(const schema::AttemptT& attempt) const {
  const std::string task = format_id(attempt.task);
  std::string name = make_file_name(context_.endpoint.settings->file_name,
                                    {attempt.document->id.empty() ? task : attempt.document->id, task,
                                     attempt.partner, attempt.first_attempt_at});
  if (name.size() > file_name_bytes_max) {
    throw std::runtime_error(
        fmt::format("the file's name would be longer than {} bytes; shorten file_name, or use {{task}} in it",
                    file_name_bytes_max));
  }
  return name;
}

void FileUploader::roll_back(FileCommit& commit) {
  if (!commit.needs_rollback() || !context_.canceller.begin_cleanup()) return;
  context_.deadline = system_clock().steady() + rollback_timeout_ms;
  try {
    commit.roll_back(open_directory());
  } catch (const std::exception&) {
    // The report names the remaining files, and the next attempt recovers them.
    directory_.reset();
  }
}

}  // namespace waybill::delivery
