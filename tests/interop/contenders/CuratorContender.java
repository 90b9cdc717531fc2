import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.retry.RetryOneTime;

/** A Curator client that obeys test_recipes.py. */
final class CuratorContender {
    public static void main(String[] arguments) throws Exception {
        var commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try (var client = CuratorFrameworkFactory.newClient(arguments[0], new RetryOneTime(100))) {
            client.start();
            AutoCloseable held = null;
            for (String line; (line = commands.readLine()) != null; ) {
                String[] words = line.split(" ");
                String answer = "done";
                switch (words[0]) {
                    case "leader" -> answer = new LeaderLatch(client, words[1]).getLeader().getId();
                    case "release" -> held.close();
                    default -> held = acquire(client, words[0], words[1]);
                }
                System.out.println(answer);
            }
        }
    }

    private static AutoCloseable acquire(CuratorFramework client, String kind, String path)
            throws Exception {
        return switch (kind) {
            case "lock" -> hold(new InterProcessMutex(client, path));
            case "read" -> hold(new InterProcessReadWriteLock(client, path).readLock());
            case "write" -> hold(new InterProcessReadWriteLock(client, path).writeLock());
            case "permit" -> new InterProcessSemaphoreV2(client, path, 1).acquire();
            case "lead" -> lead(new LeaderLatch(client, path, "curator"));
            default -> throw new IllegalArgumentException("unknown command " + kind);
        };
    }

    private static AutoCloseable hold(InterProcessLock lock) throws Exception {
        lock.acquire();
        return lock::release;
    }

    private static AutoCloseable lead(LeaderLatch latch) throws Exception {
        latch.start();
        latch.await();
        return latch;
    }
}
