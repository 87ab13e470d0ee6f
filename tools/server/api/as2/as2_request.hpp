// One POST /as2, from the moment its sender's settings have been looked up.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "events/as2/error.hpp"
#include "events/as2/mdn_reader.hpp"
#include "events/as2/message_reader.hpp"
#include "events/support/thread_pool.hpp"
#include "events/task/document_chunker.hpp"
#include "tools/server/api/as2/partner_directory.hpp"

namespace waybill {
struct EngineSettings;
}

namespace waybill::api {

struct As2Context {
  const EngineSettings& settings;
  ThreadPool& threads;
  As2PartnerDirectory partners;
};

/// Alternates between the call's loop, which reads and stores one chunk at a time, and a thread that decodes
/// it.
class As2Request : public std::enable_shared_from_this<As2Request> {
 public:
  /// `partners` is empty for an unknown sender. A message belongs to the first.
  As2Request(std::shared_ptr<As2Context> context, CallPtr call, as2::MimeHeaders headers,
             std::vector<Entity> partners);

  void start();

 private:
  using Step = void (As2Request::*)();

  /// Runs `work` on a thread, and then `next` on the loop unless `work` has thrown.
  void run_on_thread(Step work, Step next);
  /// These run on a thread.
  void decode_input();
  bool read_mdn();
  void check_mdn_url() const;

  void read_input();
  void store_output();
  void store_document();
  void acknowledge_document();
  void submit_mdn();

  /// Reads the rest of the body first, since a sender that is still writing would miss the response.
  void reject(const as2::Error& error);

  const std::shared_ptr<As2Context> context_;
  const CallPtr call_;
  const as2::MimeHeaders headers_;
  const as2::MdnRequest mdn_request_ = as2::MdnRequest::parse(headers_);
  const std::vector<Entity> partners_;

  std::string input_;
  std::string_view unread_input_;
  std::uint64_t body_size_ = 0;
  bool is_last_input_ = false;

  std::shared_ptr<const as2::Profile> profile_;
  std::optional<as2::MessageReader> reader_;
  const std::shared_ptr<DocumentChunker> content_ = std::make_shared<DocumentChunker>();
  /// Set once the message is verified, with the MDN to send when it is stored.
  std::optional<as2::ReceivedMessage> message_;
  as2::MimeEntity success_mdn_;
  /// Set instead if the request is an MDN.
  std::optional<schema::ReceiveMdnT> received_mdn_;
};

}  // namespace waybill::api
