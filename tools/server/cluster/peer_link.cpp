#include "tools/server/cluster/peer_link.hpp"

#include <algorithm>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include "actors/executors/http/curl_multi.hpp"

namespace waybill::cluster {
namespace {

constexpr long peer_connect_timeout_ms = 3'000;
constexpr Millis link_poll_timeout_ms = 60'000;
/// No transfer ends with this code.
constexpr CURLcode cancelled_code = CURL_LAST;

class PeerTransfer {
 public:
  PeerTransfer(PeerLink::Post post, const std::filesystem::path& ca_file) : post_(std::move(post)) {
    if (!easy_) throw std::bad_alloc();
    for (const char* line : {post_.header.c_str(), "Content-Type: application/octet-stream", "Expect:"}) {
      headers_ = curl_slist_append(headers_, line);
    }
    set(CURLOPT_URL, post_.url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_PROXY, "");
    set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    set(CURLOPT_HTTPHEADER, headers_);
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(post_.body.size()));
    set(CURLOPT_POSTFIELDS, post_.body.data());
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(post_.timeout_ms));
    set(CURLOPT_CONNECTTIMEOUT_MS, peer_connect_timeout_ms);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_QUICK_EXIT, 1L);
    if (!ca_file.empty()) set(CURLOPT_CAINFO, ca_file.c_str());
    set(CURLOPT_PREREQFUNCTION, on_before_send);
    set(CURLOPT_PREREQDATA, this);
    set(CURLOPT_WRITEFUNCTION, append_response_body);
    set(CURLOPT_WRITEDATA, this);
  }
  PeerTransfer(const PeerTransfer&) = delete;

  ~PeerTransfer() {
    curl_easy_cleanup(easy_);
    curl_slist_free_all(headers_);
  }

  CURL* easy() const { return easy_; }

  void finish(CURLcode code) {
    if (code == CURLE_OK) {
      curl_easy_getinfo(easy_, CURLINFO_RESPONSE_CODE, &outcome_.status);
    } else if (code == cancelled_code) {
      outcome_.is_cancelled = true;
      outcome_.body = "it did not respond";
    } else {
      outcome_.body =
          code == CURLE_ABORTED_BY_CALLBACK ? "The connection was lost" : curl_easy_strerror(code);
    }
    post_.done(std::move(outcome_));
  }

  delivery::CurlMulti::DoneCallback on_done;

 private:
  void set(CURLoption option, auto value) { curl_easy_setopt(easy_, option, value); }

  /// libcurl resends if a reused connection closes without a response, although the node may have acted.
  static int on_before_send(void* self, char*, char*, int, int) {
    const bool is_resend = std::exchange(static_cast<PeerTransfer*>(self)->outcome_.was_sent, true);
    return is_resend ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
  }

  static std::size_t append_response_body(char* bytes, std::size_t, std::size_t size, void* self) {
    static_cast<PeerTransfer*>(self)->outcome_.body.append(bytes, size);
    return size;
  }

  PeerLink::Post post_;
  CURL* easy_ = curl_easy_init();
  curl_slist* headers_ = nullptr;
  PeerLink::Outcome outcome_;
};

}  // namespace

struct PeerLink::Impl {
  struct Commands {
    std::vector<Post> posts;
    std::vector<std::uint64_t> cancelled;
    bool stop = false;
  };

  void enqueue(const auto& change) {
    {
      const std::lock_guard lock(mutex);
      change(commands);
    }
    multi.wake();
  }

  Commands pop_commands() {
    const std::lock_guard lock(mutex);
    return std::exchange(commands, {});
  }

  void run() {
    std::unordered_map<std::uint64_t, PeerTransfer> transfers;
    std::vector<std::pair<std::uint64_t, CURLcode>> ended;
    for (Commands batch; !batch.stop; batch = pop_commands()) {
      for (Post& post : batch.posts) {
        const std::uint64_t id = post.id;
        PeerTransfer& transfer = transfers.try_emplace(id, std::move(post), ca_file).first->second;
        transfer.on_done = [&ended, id](CURLcode code) { ended.emplace_back(id, code); };
        multi.add(transfer.easy(), transfer.on_done);
      }
      for (const std::uint64_t id : batch.cancelled) ended.emplace_back(id, cancelled_code);
      multi.run_once(ended.empty() ? link_poll_timeout_ms : 0);
      for (const auto& [id, code] : std::exchange(ended, {})) {
        if (const auto transfer = transfers.extract(id)) {
          multi.remove(transfer.mapped().easy());
          transfer.mapped().finish(code);
        }
      }
    }
    for (const auto& [id, transfer] : transfers) multi.remove(transfer.easy());
  }

  const std::filesystem::path ca_file;
  delivery::CurlMulti multi;
  std::mutex mutex;
  Commands commands;
  std::thread thread{[this] { run(); }};
};

PeerLink::PeerLink(std::filesystem::path ca_file) : impl_(new Impl{std::move(ca_file)}) {}

PeerLink::~PeerLink() {
  impl_->enqueue([](Impl::Commands& commands) { commands.stop = true; });
  impl_->thread.join();
}

void PeerLink::post(Post post) {
  impl_->enqueue([&](Impl::Commands& commands) { commands.posts.push_back(std::move(post)); });
}

void PeerLink::cancel(std::uint64_t id) {
  impl_->enqueue([&](Impl::Commands& commands) { commands.cancelled.push_back(id); });
}

}  // namespace waybill::cluster
