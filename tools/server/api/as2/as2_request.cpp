#include "tools/server/api/as2/as2_request.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "actors/executors/delivery/address_policy.hpp"
#include "actors/executors/delivery/partner_url.hpp"
#include "events/as2/mdn_job.hpp"
#include "events/as2/mdn_writer.hpp"
#include "events/inbound/inbound_document.hpp"
#include "events/support/credential_masking.hpp"
#include "events/support/json/names.hpp"
#include "events/task/evidence.hpp"
#include "tools/server/api/documents/body_upload.hpp"
#include "tools/server/engine/engine_settings.hpp"

namespace waybill::api {
namespace {

/// The `by` of the events that POST /as2 causes.
constexpr std::string_view as2_user = "as2";
/// The decoder gets this much at a time, which bounds what decompression can add to memory.
constexpr std::size_t decoded_slice_bytes = 2 * limits::kib;
/// Leaves room for two layers of Base64.
constexpr std::uint64_t as2_body_bytes_max = 2 * limits::document_bytes_max;

std::string format_received_output(const as2::ReceivedMessage& message, std::string_view message_id) {
  std::string output;
  JsonWriter json(output);
  json.begin_object().key("message_id").string(message_id).key("mic").string(message.mic);
  json.key("signed").boolean(message.is_signed).key("encrypted").boolean(message.is_encrypted);
  json.key("compressed").boolean(message.is_compressed);
  json.key("certificate_sha256").string_or_null(message.signer_sha256).end_object();
  return output;
}

/// A sender that does not wait for an MDN in the response sees only the status.
int get_rejection_status(const as2::MdnRequest& request) {
  return request.is_requested && request.url.empty() ? 200 : 400;
}

http::Response make_mdn_response(int status, as2::MimeEntity mdn) {
  http::Response response{status, std::move(mdn.body), std::string(mdn.headers.get("Content-Type"))};
  for (auto& header : mdn.headers) {
    if (header.first != "Content-Type") response.headers.push_back(std::move(header));
  }
  return response;
}

http::Response make_rejection(const as2::MimeHeaders& headers, const as2::Profile* profile,
                              const as2::Error& error) {
  // The ids are the only record of the sender, since a rejected message makes no task.
  spdlog::warn(R"(rejected an AS2 request from "{}" to "{}": {})", make_excerpt(headers.get("AS2-From")),
               make_excerpt(headers.get("AS2-To")), error.what());
  return make_mdn_response(get_rejection_status(as2::MdnRequest::parse(headers)),
                           as2::make_error_mdn(headers, profile, error, system_clock().now()));
}

/// Whether the same request would fail again. Any other error stays an HTTP error, so that the sender
/// retries.
bool is_permanent_error(const RequestError& error) {
  return !is_server_error(error.kind) && error.kind != ErrorKind::overloaded;
}

}  // namespace

As2Request::As2Request(std::shared_ptr<As2Context> context, CallPtr call, as2::MimeHeaders headers,
                       std::vector<Entity> partners)
    : context_(std::move(context)),
      call_(std::move(call)),
      headers_(std::move(headers)),
      partners_(std::move(partners)) {}

void As2Request::start() {
  if (call_->exchange().content_length() > as2_body_bytes_max) check_document_size(as2_body_bytes_max);
  if (partners_.empty()) {
    return reject(as2::Error("no partner has this AS2-From and AS2-To, or the URL needs ?domain=",
                             as2::modifier::authentication_failed));
  }
  call_->select_domain(partners_.front().domain, std::string(as2_user));
  read_input();
}

void As2Request::run_on_thread(Step work, Step next) {
  context_->threads.submit([self = shared_from_this(), work, next] {
    std::function<void()> continuation = std::bind_front(next, self);
    try {
      std::invoke(work, self);
    } catch (const as2::Error& error) {
      continuation = std::bind_front(&As2Request::reject, self, error);
    } catch (const std::exception&) {
      continuation = [error = std::current_exception()] { std::rethrow_exception(error); };
    }
    self->call_->exchange().run_on_loop([self, continuation] { self->call_->run_guarded(continuation); });
  });
}

void As2Request::decode_input() {
  if (!reader_) {
    if (read_mdn()) return;
    profile_ = context_->partners.get_profile(partners_.front());
    const std::string_view message_id = headers_.get("Message-ID");
    if (as2::get_bare_message_id(message_id).empty() || message_id.size() > as2::message_id_bytes_max)
      throw as2::Error("Message-ID must have 1 to 998 characters");
    check_mdn_url();
    reader_.emplace(*profile_, headers_, [this](std::string_view bytes) {
      if (content_->size() + bytes.size() > limits::document_bytes_max)
        throw as2::Error(
            fmt::format("the document is over {} MiB", limits::document_bytes_max / limits::mib));
      content_->append(bytes);
    });
  }
  for (const std::uint64_t size_max = content_->size() + chunk_bytes;
       !unread_input_.empty() && content_->size() < size_max;) {
    const std::string_view slice = unread_input_.substr(0, decoded_slice_bytes);
    unread_input_.remove_prefix(slice.size());
    reader_->write(slice);
  }
  if (!is_last_input_ || !unread_input_.empty()) return;
  message_ = reader_->finish();
  content_->close();
  if (mdn_request_.is_requested)
    success_mdn_ = as2::make_success_mdn(headers_, profile_.get(), message_->mic, system_clock().now());
}

bool As2Request::read_mdn() {
  if (!is_last_input_ || input_.size() > as2::mdn_bytes_max) return false;
  as2::MimeEntity entity{.body = input_};
  entity.headers.emplace_back("Content-Type", headers_.get("Content-Type"));
  std::optional<as2::Mdn> mdn;
  try {
    // From the bytes that are stored, since the shard must be able to parse those.
    mdn = as2::Mdn::parse(as2::MimeEntity::parse(entity.format()));
  } catch (const as2::Error&) {
    // A malformed message gets its error, and a signed MDN, from the message reader.
    if (!mdn_request_.is_requested) throw;
  }
  if (!mdn) return false;

  const std::optional<TaskId> task = as2::parse_message_id(mdn->original_message_id);
  if (!task) throw as2::Error("the MDN's Original-Message-ID is not that of a delivery");
  received_mdn_ = {.task = *task, .mdn = entity.format()};
  std::string error;
  for (const Entity& partner : partners_) {
    const bool needs_signature = partner.partner->as2->signed_mdn;
    error = needs_signature
                ? mdn->find_signature_error(context_->partners.get_profile(partner)->partner_certificates)
                : "";
    if (error.empty()) received_mdn_->partners.push_back(partner.name);
  }
  // Anyone can post one, so an MDN that does not verify must not fail the delivery.
  if (received_mdn_->partners.empty()) {
    throw as2::Error(fmt::format("the MDN for task {} is ignored, since {}", format_id(*task), error),
                     as2::modifier::authentication_failed);
  }
  return true;
}

/// A host name is checked when the job connects.
void As2Request::check_mdn_url() const try {
  if (mdn_request_.url.empty()) return;
  const auto url = delivery::PartnerUrl::parse(mdn_request_.url);
  if (!delivery::is_http_url(url.scheme)) throw std::invalid_argument("must be http or https");
  const auto address = delivery::parse_address(url.host);
  if (address && !delivery::AddressPolicy(context_->settings.allowed_networks).permits(*address))
    throw std::invalid_argument("names " + delivery::describe_forbidden_address(*address));
} catch (const std::invalid_argument& error) {
  throw as2::Error(std::string("Receipt-Delivery-Option ") + error.what());
}

void As2Request::read_input() {
  call_->exchange().read_chunk(chunk_bytes, [self = shared_from_this()](std::string chunk, bool is_last) {
    self->call_->run_guarded([&] {
      if ((self->body_size_ += chunk.size()) > as2_body_bytes_max) check_document_size(self->body_size_);
      self->unread_input_ = self->input_ = std::move(chunk);
      self->is_last_input_ = is_last;
      self->run_on_thread(&As2Request::decode_input, &As2Request::store_output);
    });
  });
}

void As2Request::store_output() {
  if (received_mdn_) return submit_mdn();
  store_chunks(call_, content_, [self = shared_from_this()] {
    if (self->message_) return self->store_document();
    self->unread_input_.empty() ? self->read_input()
                                : self->run_on_thread(&As2Request::decode_input, &As2Request::store_output);
  });
}

void As2Request::store_document() {
  call_->set_error_formatter([headers = headers_, profile = profile_](const RequestError& error) {
    if (!is_permanent_error(error)) return http::make_problem_response(error);
    const bool is_reused_id = error.code == "idempotency_conflict";
    return make_rejection(
        headers, profile.get(),
        as2::Error(is_reused_id ? "its Message-ID was used for a different document" : error.what()));
  });
  const std::string_view message_id = headers_.get("Message-ID");
  schema::ReceiveT request = make_receive_request(
      {.partner = partners_.front().name,
       .transport = "as2",
       .idempotency_key = std::string(as2::get_bare_message_id(message_id)),
       .content_type = message_->content_type,
       .file_name = message_->file_name,
       .evidence = encode_evidence(
           {.status_code = 200, .request_headers = mask_headers("POST /as2\r\n" + headers_.format(), {})}),
       .output = format_received_output(*message_, message_id)},
      *content_);
  if (mdn_request_.is_requested) request.mdn = success_mdn_.format();
  call_->send_request(std::move(request),
                      [self = shared_from_this()](Reply&) { self->acknowledge_document(); });
}

/// A repeat gets the same answer, since its sender has probably missed the first.
void As2Request::acknowledge_document() {
  const auto respond_without_mdn = [call = call_] { call->exchange().respond({200, "", "text/plain"}); };
  if (!mdn_request_.is_requested) return respond_without_mdn();
  if (mdn_request_.url.empty())
    return call_->exchange().respond(make_mdn_response(200, std::move(success_mdn_)));
  schema::SubmitT submit;
  submit.tasks.push_back(std::make_unique<schema::SubmissionT>(
      as2::make_mdn_job(partners_.front().name, mdn_request_.url, success_mdn_)));
  call_->send_request(std::move(submit), [respond_without_mdn](Reply&) { respond_without_mdn(); });
}

void As2Request::submit_mdn() {
  const TaskId task = received_mdn_->task;
  call_->send_request(std::move(*received_mdn_), [call = call_, task](Reply& reply) {
    if (!reply.created)
      spdlog::info("ignored an MDN for task {}, which is not waiting for one", format_id(task));
    call->exchange().respond({200, "", "text/plain"});
  });
}

void As2Request::reject(const as2::Error& error) {
  if (is_last_input_ || body_size_ > as2_body_bytes_max) {
    // Signing the MDN is too slow for the loop.
    return context_->threads.submit([self = shared_from_this(), error] {
      self->call_->run_guarded([&] {
        self->call_->exchange().respond(make_rejection(self->headers_, self->profile_.get(), error));
      });
    });
  }
  call_->exchange().read_chunk(chunk_bytes,
                               [self = shared_from_this(), error](const std::string& chunk, bool is_last) {
                                 self->body_size_ += chunk.size();
                                 self->is_last_input_ = is_last;
                                 self->reject(error);
                               });
}

}  // namespace waybill::api
