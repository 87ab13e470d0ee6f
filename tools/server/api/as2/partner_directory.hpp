// Finds the partners that a pair of AS2 ids names, and caches their parsed keys.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "actors/executors/delivery/credentials.hpp"
#include "events/as2/profile.hpp"
#include "events/support/hash.hpp"
#include "tools/server/api/routing/call.hpp"

namespace waybill::api {

/// Thread-safe.
class As2PartnerDirectory {
 public:
  /// Adds its query to `calls`.
  As2PartnerDirectory(ShardCalls& calls, std::shared_ptr<const Keyring> keyring);

  /// Searches the domain that `call` selects, or else all. `on_found` runs on the call's loop, and gets the
  /// partners of one domain, oldest first. It gets none if several domains have some and none is `default`.
  static void find_partners(const CallPtr& call, const std::string& local_id, const std::string& partner_id,
                            std::function<void(std::vector<Entity>)> on_found);

  /// Too slow for a loop, unless it is cached. Throws if the partner's key cannot be decrypted.
  std::shared_ptr<const as2::Profile> get_profile(const Entity& partner);

 private:
  const delivery::CredentialVault vault_;
  std::mutex mutex_;
  /// By a hash of the settings.
  std::map<Sha256, std::shared_ptr<const as2::Profile>> profiles_;
};

}  // namespace waybill::api
