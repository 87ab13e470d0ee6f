// GET /v1/secrets: lists this node's secrets by fingerprint, and what still depends on each.
#include <map>
#include <set>

#include <fmt/format.h>

#include "actors/executors/delivery/credentials.hpp"
#include "projections/runtime/view_reader.hpp"
#include "schemas/shard_call_generated.h"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/routing/call.hpp"
#include "tools/server/cluster/cluster.hpp"

namespace waybill::api {
namespace {

constexpr std::size_t partners_per_page = 1'000;

/// By the fingerprint of a secret. nullopt counts the partners with a credential that no secret decrypts.
using PartnerCounts = std::map<std::optional<std::uint32_t>, std::size_t>;

PartnerCounts count_partners_by_secret(const std::shared_ptr<const Keyring>& keyring, ViewReader& views) {
  const delivery::CredentialVault vault(keyring);
  PartnerCounts counts;
  for (std::optional<std::string> cursor = ""; cursor;) {
    auto page = views.list_entities(EntityType::partner, std::nullopt, partners_per_page, *cursor);
    for (const Entity& partner : page.items) {
      std::set<std::optional<std::size_t>> indexes;
      for (const auto& sealed : partner.partner->credentials)
        indexes.insert(vault.find_secret_index(partner, *sealed));
      for (const auto& index : indexes)
        ++counts[index.transform([&](std::size_t value) { return keyring->fingerprints()[value]; })];
    }
    cursor = std::move(page.next);
  }
  return counts;
}

void write_secrets(JsonWriter& out, const Keyring& keyring, const std::vector<KafkaNode>& nodes,
                   PartnerCounts partner_counts) {
  out.begin_object().key("secrets").begin_array();
  for (std::size_t index = 0; index < keyring.fingerprints().size(); ++index) {
    const std::uint32_t fingerprint = keyring.fingerprints()[index];
    out.begin_object().key("fingerprint").string(fmt::format("{:08x}", fingerprint));
    out.key("role").string(index ? "previous" : "current").key("nodes").begin_array();
    bool is_needed = partner_counts[fingerprint] > 0;
    for (const KafkaNode& node : nodes) {
      if (node.secret_fingerprints.front() != fingerprint) continue;
      out.string(node.name);
      is_needed = true;
    }
    out.end_array()
        .key("partners")
        .number(partner_counts[fingerprint])
        .key("needed")
        .boolean(is_needed)
        .end_object();
  }
  out.end_array().key("undecryptable_partners").number(partner_counts[std::nullopt]).end_object();
}

void respond_with_partner_counts(const CallPtr& call) {
  call->read_views([call](ViewReader& views) {
    schema::SecretUsesT uses;
    for (const auto& [fingerprint, count] :
         count_partners_by_secret(call->shards().node.settings().keyring, views)) {
      uses.uses.push_back(std::make_unique<schema::SecretUseT>(
          schema::SecretUseT{.fingerprint = fingerprint, .partner_count = count}));
    }
    call->respond(200, pack(uses));
  });
}

void respond_with_secrets(const Call& call, const std::vector<std::string>& parts) {
  const NodeSettings& settings = call.shards().node.settings();
  const SecretFingerprints& fingerprints = settings.keyring->fingerprints();
  PartnerCounts counts;
  for (const std::string& part : parts) {
    for (const auto& use : unpack<schema::SecretUses>(part).uses) {
      const bool is_known = std::ranges::contains(fingerprints, use->fingerprint);
      counts[is_known ? use->fingerprint : std::nullopt] += use->partner_count;
    }
  }
  std::vector<KafkaNode> nodes = {{.name = settings.name, .secret_fingerprints = fingerprints}};
  if (call.shards().cluster) nodes = call.shards().cluster->get_membership()->nodes;
  call.respond_json(200, [&](JsonWriter& out) { write_secrets(out, *settings.keyring, nodes, counts); });
}

}  // namespace

void add_secret_routes(Routes& routes) {
  routes.push_back(run_on_domain_shards(
      {"GET", "/v1/secrets", Right::root, Scope::none, respond_with_partner_counts}, respond_with_secrets));
}

}  // namespace waybill::api
