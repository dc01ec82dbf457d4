import java.nio.ByteBuffer;
import java.util.HexFormat;
import org.apache.kafka.common.protocol.ByteBufferAccessor;
import org.apache.kafka.common.protocol.Errors;
import org.apache.kafka.common.requests.AbstractRequest;
import org.apache.kafka.common.requests.RequestHeader;
import org.apache.kafka.common.requests.RequestUtils;
import org.apache.kafka.common.requests.ResponseHeader;

/** Fails each request among the arguments as a broker does, and prints it with the reply. */
public class ErrorReplies {
    public static void main(String[] requests) {
        HexFormat hex = HexFormat.of();
        for (String text : requests) {
            ByteBuffer bytes = ByteBuffer.wrap(hex.parseHex(text));
            RequestHeader header = RequestHeader.parse(bytes);
            short version = header.apiVersion();
            var body = new ByteBufferAccessor(bytes);
            AbstractRequest request = AbstractRequest.parseRequest(header.apiKey(), version, body).request;
            var reply = request.getErrorResponse(0, Errors.CLUSTER_AUTHORIZATION_FAILED.exception());
            ResponseHeader replyHeader = header.toResponseHeader();
            ByteBuffer written =
                RequestUtils.serialize(replyHeader.data(), replyHeader.headerVersion(), reply.data(), version);
            System.out.println(text + " " + hex.formatHex(written.array(), 0, written.limit()));
        }
    }
}
