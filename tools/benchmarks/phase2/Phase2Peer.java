import com.helger.mail.cte.EContentTransferEncoding;
import com.helger.phase2.cert.CertificateFactory;
import com.helger.phase2.client.*;
import com.helger.phase2.crypto.*;
import com.helger.phase2.exception.AS2Exception;
import com.helger.phase2.message.IMessage;
import com.helger.phase2.partner.*;
import com.helger.phase2.processor.DefaultMessageProcessor;
import com.helger.phase2.processor.module.*;
import com.helger.phase2.processor.receiver.AS2ReceiverModule;
import com.helger.phase2.processor.sender.AsynchMDNSenderModule;
import com.helger.phase2.processor.storage.IProcessorStorageModule;
import com.helger.phase2.session.AS2Session;
import com.helger.typeconvert.collection.StringMap;
import jakarta.activation.DataHandler;
import jakarta.mail.util.ByteArrayDataSource;
import java.io.*;
import java.net.*;
import java.nio.file.*;
import java.security.cert.X509Certificate;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * An AS2 partner that runs on phase2. It prints the port on which it receives, and stores documents in INBOX.
 *
 * <p>Arguments: KEYSTORE LOCAL_ID PARTNER_CERTIFICATE PARTNER_ID INBOX. Each line of input, of NAME=VALUE fields
 * between tabs, sends messages. The answer is a line: "ok", or the first error.
 */
public final class Phase2Peer {
  private static final String PASSWORD = "password";
  private static final String CONTENT_TYPE = "application/edi-x12";

  private final CertificateFactory certificates = new CertificateFactory();
  private final String localId;
  private final String partnerId;

  private Phase2Peer(String[] arguments) throws Exception {
    localId = arguments[1];
    partnerId = arguments[3];
    var parameters = new StringMap();
    parameters.putIn(CertificateFactory.ATTR_TYPE, "pkcs12");
    certificates.initDynamicComponent(new AS2Session(), parameters);
    certificates.setPassword(PASSWORD);
    certificates.setSaveChangesToFile(false);
    certificates.load(Files.newInputStream(Path.of(arguments[0])), PASSWORD.toCharArray());
    try (var pem = Files.newInputStream(Path.of(arguments[2]))) {
      var certificate = java.security.cert.CertificateFactory.getInstance("X.509").generateCertificate(pem);
      certificates.addCertificate(partnerId, (X509Certificate) certificate, false);
    }
  }

  public static void main(String[] arguments) throws Exception {
    var peer = new Phase2Peer(arguments);
    IO.println(peer.startReceiver(Path.of(arguments[4])));
    for (String line; (line = IO.readln()) != null; ) {
      var fields = new HashMap<String, String>();
      for (String field : line.split("\t")) fields.put(field.split("=", 2)[0], field.split("=", 2)[1]);
      try {
        peer.sendMessages(fields);
        IO.println("ok");
      } catch (ExecutionException error) {
        IO.println(error.getCause().toString().replaceAll("\\s+", " "));
      }
    }
  }

  private int startReceiver(Path inbox) throws Exception {
    var session = new AS2Session();
    session.setCertificateFactory(certificates);
    session.setCryptoVerifyUseCertificateInBodyPart(false);
    session.setPartnershipFactory(new Partnerships());
    var processor = new DefaultMessageProcessor();
    session.setMessageProcessor(processor);
    var receiver = new AS2ReceiverModule();
    for (IProcessorModule module : List.of(receiver, new AsynchMDNSenderModule(), new InboxModule(inbox))) {
      module.initDynamicComponent(session, null);
      processor.addModule(module);
    }
    var listener = new ServerSocket(0, 128, InetAddress.getLoopbackAddress());
    Thread.ofPlatform().daemon().start(() -> {
      while (true) {
        try (Socket socket = listener.accept()) {
          receiver.createHandler().handle(receiver, socket);
        } catch (IOException error) {
          throw new UncheckedIOException(error);
        }
      }
    });
    return listener.getLocalPort();
  }

  private void sendMessages(Map<String, String> fields) throws Exception {
    byte[] document = Files.readAllBytes(Path.of(fields.get("file")));
    var remainingCount = new AtomicInteger(Integer.parseInt(fields.getOrDefault("count", "1")));
    int threadCount = Integer.parseInt(fields.getOrDefault("threads", "1"));
    Callable<Void> sendAll = () -> {
      while (remainingCount.getAndDecrement() > 0) sendMessage(fields, document);
      return null;
    };
    try (var threads = Executors.newFixedThreadPool(threadCount)) {
      for (Future<Void> result : threads.invokeAll(Collections.nCopies(threadCount, sendAll))) result.get();
    }
  }

  private void sendMessage(Map<String, String> fields, byte[] document) {
    var settings = new AS2ClientSettings();
    settings.setSenderData(localId, "as2@example.com", localId);
    settings.setReceiverData(partnerId, partnerId, fields.get("url"));
    settings.setPartnershipName("test");
    settings.setMessageIDFormat(UUID.randomUUID() + "@phase2");
    String digest = fields.get("digest");
    settings.setEncryptAndSign(
        ECryptoAlgorithmCrypt.getFromIDOrNull(fields.get("cipher")), ECryptoAlgorithmSign.getFromIDOrNull(digest));
    if (fields.containsKey("compress"))
      settings.setCompress(ECompressionType.ZLIB, fields.get("compress").equals("before_signing"));
    settings.setMDNOptions("signed-receipt-protocol=required, pkcs7-signature; signed-receipt-micalg=required, "
        + (digest == null ? "sha-256" : digest));
    var micCheck = new MicCheck();
    settings.setMICMatchingHandler(micCheck);

    var request = new AS2ClientRequest("test").setContentType(CONTENT_TYPE);
    request.setData(new DataHandler(new ByteArrayDataSource(document, CONTENT_TYPE)));
    request.setFilename(Path.of(fields.get("file")).getFileName().toString());
    request.setContentTransferEncoding(
        EContentTransferEncoding.getFromIDCaseInsensitiveOrNull(fields.getOrDefault("encoding", "binary")));
    AS2ClientResponse response = new CachingClient().sendSynchronous(settings, request);
    if (response.hasException()) throw new IllegalStateException(response.getException().toString());
    if (response.getMDNVerificationCertificate() == null || !micCheck.result.equals("ok"))
      throw new IllegalStateException("MDN: " + response.getMDNDisposition() + "; MIC: " + micCheck.result);
    if (!response.getMDNDisposition().endsWith("; processed"))
      throw new IllegalStateException(response.getMDNDisposition());
  }

  /** AS2Client would load the keystore for each message. */
  private final class CachingClient extends AS2Client {
    @Override
    protected void initCertificateFactory(AS2ClientSettings settings, AS2Session session) throws AS2Exception {
      session.setCertificateFactory(certificates);
      session.setCryptoVerifyUseCertificateInBodyPart(false);
    }
  }

  /** phase2 hashes the MIME headers if the partnership has a signing algorithm, whatever the message has. */
  private static final class Partnerships extends SelfFillingPartnershipFactory {
    @Override
    protected void onBeforeAddPartnership(Partnership partnership) throws AS2Exception {
      super.onBeforeAddPartnership(partnership);
      if (partnership.getSenderAS2ID().equals("unsecured")) partnership.setSigningAlgorithm((String) null);
    }
  }

  /** phase2 only logs a wrong MIC. */
  private static final class MicCheck implements IMICMatchingHandler {
    String result = "unchecked";

    @Override
    public void onMICMatch(IMessage message, String mic) {
      result = "ok";
    }

    @Override
    public void onMICMismatch(IMessage message, String expected, String actual) {
      result = "expected " + expected + ", received " + actual;
    }
  }

  private static final class InboxModule extends AbstractProcessorModule {
    private final Path inbox;

    InboxModule(Path inbox) {
      this.inbox = inbox;
    }

    @Override
    public boolean canHandle(String action, IMessage message, Map<String, Object> options) {
      return action.equals(IProcessorStorageModule.DO_STORE);
    }

    @Override
    public void handle(String action, IMessage message, Map<String, Object> options) throws AS2Exception {
      try (InputStream content = message.getData().getInputStream()) {
        Files.copy(content, inbox.resolve(Path.of(message.getData().getFileName()).getFileName()));
      } catch (IOException | jakarta.mail.MessagingException error) {
        throw new AS2Exception("cannot store the document", error);
      }
    }
  }
}
