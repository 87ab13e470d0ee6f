// A partner's credentials, in plaintext and encrypted for the journal.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "events/support/secret_keyring.hpp"
#include "schemas/entity_generated.h"

namespace waybill::delivery {

/// In `auth`, each member of `parameters` is stored under this prefix.
inline constexpr std::string_view token_parameter_prefix = "parameters.";

/// The values of one credential field, keyed by their API names. Webhook secrets have the keys "1" and "2".
struct Credential : std::map<std::string, std::string, std::less<>> {
  /// Empty if it is not set.
  const std::string& get(std::string_view name) const;
};

struct Credentials {
  /// The secrets are decoded.
  Credential secret;
  Credential auth;
  Credential tls;
  Credential headers;
  /// The private keys in PEM, by the SHA-256 of their certificates.
  Credential as2;
  /// Set even by an empty `tls`, which asks an FTP server for TLS.
  bool has_tls = false;
};

/// A ciphertext is bound to its domain, partner and field. Thread-safe.
class CredentialVault {
 public:
  explicit CredentialVault(std::shared_ptr<const Keyring> keyring)
      : keyring_(std::move(keyring)), boxes_(keyring_->make_boxes("waybill partner credentials")) {}

  /// Encrypts under the active secret.
  schema::SealedT seal(std::string_view domain, std::string_view partner, std::string_view field,
                       const Credential& credential) const;
  /// Throws if a credential cannot be decrypted.
  Credentials open(std::string_view domain, std::string_view partner, const schema::PartnerT& settings) const;
  /// Returns the keyring's index of the secret that decrypts `sealed`, or nullopt if none does.
  std::optional<std::size_t> find_secret_index(const schema::EntityT& partner,
                                               const schema::SealedT& sealed) const;
  /// Returns the partner's settings with every decryptable credential under the active secret, or null if
  /// that changes nothing.
  std::unique_ptr<schema::PartnerT> reencrypt(const schema::EntityT& partner) const;

 private:
  struct Decrypted {
    std::size_t secret_index;
    std::string plaintext;
  };

  void encrypt(std::string_view domain, std::string_view partner, std::string_view plaintext,
               schema::SealedT& sealed) const;
  std::optional<Decrypted> decrypt(std::string_view domain, std::string_view partner,
                                   const schema::SealedT& sealed) const;

  std::shared_ptr<const Keyring> keyring_;
  std::vector<SecretBox> boxes_;
};

}  // namespace waybill::delivery
