import java.nio.charset.StandardCharsets;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryOneTime;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.ZooDefs;

/** Uses Curator as an application would, and prints what it sees for test_security.py. */
final class CuratorTour {
    private static final RetryOneTime RETRY = new RetryOneTime(100);

    public static void main(String[] arguments) throws Exception {
        try (var client = CuratorFrameworkFactory.newClient(arguments[0], RETRY)) {
            client.start();
            client.create().withACL(ZooDefs.Ids.CREATOR_ALL_ACL).forPath("/tour");
            var acl = client.getACL().forPath("/tour");
            System.out.println(acl.stream().map(it -> it.getId().getScheme()).sorted().toList());
            followChanges(client);
            coordinate(client);
            client.delete().deletingChildrenIfNeeded().forPath("/tour");
            System.out.println(client.checkExists().forPath("/tour"));
        }
    }

    private static void followChanges(CuratorFramework client) throws Exception {
        var changes = new LinkedBlockingQueue<String>();
        try (var cache = CuratorCache.build(client, "/tour")) {
            cache.listenable().addListener((type, before, after) ->
                    changes.add(type + " " + (after == null ? before : after).getPath()));
            cache.start();
            System.out.println(changes.take());
            client.create().withTtl(600_000).withMode(CreateMode.PERSISTENT_WITH_TTL)
                    .forPath("/tour/lease");
            System.out.println(changes.take());
            client.transaction().forOperations(
                    client.transactionOp().check().withVersion(0).forPath("/tour/lease"),
                    client.transactionOp().setData()
                            .forPath("/tour/lease", "new".getBytes(StandardCharsets.UTF_8)));
            System.out.println(changes.take());
            client.delete().forPath("/tour/lease");
            System.out.println(changes.take());
        }
    }

    private static void coordinate(CuratorFramework client) throws Exception {
        var lock = new InterProcessMutex(client, "/tour/lock");
        lock.acquire();
        var counter = new DistributedAtomicLong(client, "/tour/counter", RETRY);
        counter.add(40L);
        System.out.println(counter.add(2L).postValue());
        lock.release();
        try (var latch = new LeaderLatch(client, "/tour/election", "ann")) {
            latch.start();
            latch.await();
            System.out.println(latch.getLeader().getId());
        }
    }
}
