import sun.net.InetAddressCachePolicy;

/** Prints for how many seconds this JVM keeps a name that it found, and one that it did not. */
public class DnsCache {
    public static void main(String[] arguments) {
        System.out.println(InetAddressCachePolicy.get() + " " + InetAddressCachePolicy.getNegative());
    }
}
