// An OpenID provider on loopback. It has its own pages, since those of oidc-provider load a font from another site.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { type IncomingMessage, type ServerResponse, createServer } from "node:http";
import type { AddressInfo } from "node:net";
import Provider, { type ClientMetadata } from "oidc-provider";

export const groupsByLogin = new Map<string, string[]>();

let provider: Provider;
const loginPage = `<!doctype html><title>Provider</title><form>
  <label>Login <input name="login"></label> <button>Continue</button> <button name="deny" value="1">Deny</button></form>`;

async function handleInteraction(request: IncomingMessage, response: ServerResponse, query: URLSearchParams) {
  if (query.has("deny")) return provider.interactionFinished(request, response, { error: "access_denied", error_description: "<b>denied</b>" });
  const accountId = query.get("login");
  if (!accountId) return response.writeHead(200, { "Content-Type": "text/html" }).end(loginPage);
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: String(params.client_id) });
  grant.addOIDCScope(String(params.scope));
  return provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

export const providerServer = createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url!, issuer);
  void (pathname.startsWith("/interaction/") ? handleInteraction(request, response, searchParams) : provider.callback()(request, response));
});
await once(providerServer.listen(0, "127.0.0.1"), "listening");
export const issuer = `http://127.0.0.1:${(providerServer.address() as AddressInfo).port}`;

/** Each call gives the provider a new signing key. It requires PKCE, and gives the groups only at its UserInfo endpoint. */
export function configureProvider(client: ClientMetadata, algorithm: "RS256" | "ES256" = "RS256") {
  const { privateKey } = algorithm === "RS256" ? generateKeyPairSync("rsa", { modulusLength: 2048 }) : generateKeyPairSync("ec", { namedCurve: "P-256" });
  provider = new Provider(issuer, {
    clients: [{ ...client, id_token_signed_response_alg: algorithm }],
    jwks: { keys: [{ ...privateKey.export({ format: "jwk" }), kid: randomUUID() }] },
    pkce: { required: () => true },
    claims: { email: ["email", "email_verified"], profile: ["name"], groups: ["groups"] },
    cookies: { keys: ["the key of the test provider's cookies"] },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    features: {
      devInteractions: { enabled: false },
      rpInitiatedLogout: {
        logoutSource: (context, form) => void (context.body = `<!doctype html>${form}<button form="op.logoutForm" name="logout" value="yes">End the session</button>`),
        postLogoutSuccessSource: (context) => void (context.body = "<!doctype html><p>Signed out of the provider</p>"),
      },
    },
    renderError: (context, details) => void (context.body = details),
    findAccount: (_, login) => ({
      accountId: login,
      claims: () => ({ sub: login, email: `${login}@example.com`, email_verified: true, groups: groupsByLogin.get(login) ?? [] }),
    }),
  });
}
