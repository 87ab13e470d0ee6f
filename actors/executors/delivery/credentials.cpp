#include "actors/executors/delivery/credentials.hpp"

#include <stdexcept>

#include <fmt/format.h>

#include "events/support/buffers.hpp"
#include "schemas/credential_generated.h"

namespace waybill::delivery {
namespace {

std::string make_associated_data(std::string_view domain, std::string_view partner, std::string_view field) {
  return fmt::format("{}\n{}\n{}", domain, partner, field);
}

}  // namespace

const std::string& Credential::get(std::string_view name) const {
  static const std::string none;
  const auto found = find(name);
  return found == end() ? none : found->second;
}

schema::SealedT CredentialVault::seal(std::string_view domain, std::string_view partner,
                                      std::string_view field, const Credential& credential) const {
  schema::CredentialT plain;
  for (const auto& [name, value] : credential) {
    auto& part = *plain.parts.emplace_back(std::make_unique<schema::CredentialPartT>());
    part.name = name;
    part.value = value;
  }
  schema::SealedT sealed;
  sealed.field = field;
  encrypt(domain, partner, pack(plain), sealed);
  return sealed;
}

Credentials CredentialVault::open(std::string_view domain, std::string_view partner,
                                  const schema::PartnerT& settings) const {
  Credentials credentials;
  const std::map<std::string_view, Credential*> fields{{"secret", &credentials.secret},
                                                       {"auth", &credentials.auth},
                                                       {"tls", &credentials.tls},
                                                       {"as2", &credentials.as2},
                                                       {"headers", &credentials.headers}};
  for (const auto& sealed : settings.credentials) {
    const auto decrypted = decrypt(domain, partner, *sealed);
    if (!decrypted) {
      throw std::runtime_error(
          fmt::format("the partner's {} was stored under another WAYBILL_SECRET; restart with that one in "
                      "WAYBILL_SECRET_PREVIOUS, or PUT it again",
                      sealed->field));
    }
    for (const auto& part : unpack<schema::Credential>(decrypted->plaintext).parts) {
      fields.at(sealed->field)->emplace(part->name, part->value);
    }
    credentials.has_tls |= sealed->field == "tls";
  }
  return credentials;
}

std::optional<std::size_t> CredentialVault::find_secret_index(const schema::EntityT& partner,
                                                              const schema::SealedT& sealed) const {
  return decrypt(partner.domain, partner.name, sealed).transform([](const Decrypted& decrypted) {
    return decrypted.secret_index;
  });
}

std::unique_ptr<schema::PartnerT> CredentialVault::reencrypt(const schema::EntityT& partner) const {
  if (boxes_.size() == 1) return nullptr;
  auto settings = clone(partner.partner);
  bool has_changed = false;
  for (const auto& sealed : settings->credentials) {
    const auto decrypted = decrypt(partner.domain, partner.name, *sealed);
    if (!decrypted || decrypted->secret_index == keyring_->active_index()) continue;
    encrypt(partner.domain, partner.name, decrypted->plaintext, *sealed);
    has_changed = true;
  }
  return has_changed ? std::move(settings) : nullptr;
}

void CredentialVault::encrypt(std::string_view domain, std::string_view partner, std::string_view plaintext,
                              schema::SealedT& sealed) const {
  const std::string box =
      boxes_[keyring_->active_index()].seal(plaintext, make_associated_data(domain, partner, sealed.field));
  sealed.box.assign(box.begin(), box.end());
}

std::optional<CredentialVault::Decrypted> CredentialVault::decrypt(std::string_view domain,
                                                                   std::string_view partner,
                                                                   const schema::SealedT& sealed) const {
  const std::string_view box(reinterpret_cast<const char*>(sealed.box.data()), sealed.box.size());
  const std::string associated_data = make_associated_data(domain, partner, sealed.field);
  for (std::size_t index = 0; index < boxes_.size(); ++index) {
    if (auto plaintext = boxes_[index].open(box, associated_data))
      return Decrypted{index, std::move(*plaintext)};
  }
  return std::nullopt;
}

}  // namespace waybill::delivery
