//! Several operations as one.

use super::chroot::Chroot;
use super::pipeline::{pick, strings};
use super::{Client, Pending, Pipeline};
use crate::model::{CreateOptions, Data, Error, Operation, Reply, Result, Stat};

impl Client {
    /// Starts a set of writes that take effect together or not at all.
    ///
    /// ```
    /// # use zoolet::{CreateMode, Error};
    /// # let server = zoolet::Server::in_memory()?;
    /// # let zk = server.connect()?;
    /// let mut multi = zk.new_multi_writer();
    /// multi.add_create("/a", "1", CreateMode::Persistent)?;
    /// multi.add_delete("/missing", None)?;
    /// assert!(matches!(multi.commit(), Err(Error::Multi { index: 1, .. })));
    /// assert_eq!(zk.check_stat("/a")?, None);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn new_multi_writer(&self) -> MultiWriter<'_> {
        MultiWriter { client: self, parts: Vec::new() }
    }

    /// Starts a set of reads that all see the tree at one moment.
    pub fn new_multi_reader(&self) -> MultiReader<'_> {
        MultiReader { client: self, parts: Vec::new() }
    }
}

/// Writes that take effect together or not at all. Each sees those before it.
#[derive(Debug)]
#[must_use = "nothing happens until it is committed"]
pub struct MultiWriter<'a> {
    client: &'a Client,
    parts: Vec<Operation>,
}

/// What one write of a multi did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants are named for the calls")]
pub enum MultiWriteResult {
    Check,
    Delete,
    Create { path: String, stat: Stat },
    SetData { stat: Stat },
}

impl MultiWriter<'_> {
    /// Adds a [`Client::create`].
    pub fn add_create(
        &mut self,
        path: &str,
        data: impl AsRef<[u8]>,
        options: impl Into<CreateOptions>,
    ) -> Result<()> {
        self.parts.push(self.client.root.create(path, data.as_ref(), options.into())?);
        Ok(())
    }

    /// Adds a [`Client::set_data`].
    pub fn add_set_data(
        &mut self,
        path: &str,
        data: impl AsRef<[u8]>,
        version: Option<i32>,
    ) -> Result<()> {
        let path = self.client.root.to_server(path)?;
        self.parts.push(Operation::SetData { path, data: data.as_ref().into(), version });
        Ok(())
    }

    /// Adds a [`Client::delete`].
    pub fn add_delete(&mut self, path: &str, version: Option<i32>) -> Result<()> {
        self.parts.push(Operation::Delete { path: self.client.root.to_server(path)?, version });
        Ok(())
    }

    /// Makes the multi fail unless the node is at this version, or with -1, unless it exists.
    pub fn add_check_version(&mut self, path: &str, version: i32) -> Result<()> {
        self.parts.push(Operation::Check {
            path: self.client.root.to_server(path)?,
            version: Some(version),
        });
        Ok(())
    }

    /// Makes the writes, and leaves the writer empty. A failure is an [`Error::Multi`].
    pub fn commit(&mut self) -> Result<Vec<MultiWriteResult>> {
        self.send(self.client.blocking()).wait()
    }

    /// The pipelined form of [`commit`](Self::commit).
    pub fn submit(&mut self) -> Pending<Vec<MultiWriteResult>> {
        self.send(self.client.pipeline())
    }

    fn send(&mut self, pipeline: Pipeline) -> Pending<Vec<MultiWriteResult>> {
        let (parts, root) = (std::mem::take(&mut self.parts), self.client.root.clone());
        let are_checks =
            Vec::from_iter(parts.iter().map(|part| matches!(part, Operation::Check { .. })));
        let result = move |(reply, is_check)| match reply {
            Reply::Created(path, stat) => {
                MultiWriteResult::Create { path: root.to_view(&path).into(), stat }
            }
            Reply::Stat(stat) => MultiWriteResult::SetData { stat },
            _ if is_check => MultiWriteResult::Check,
            _ => MultiWriteResult::Delete,
        };
        let results = |replies: Vec<_>| replies.into_iter().zip(are_checks).map(result).collect();
        let into = pick!(Reply::Multi(replies) => results(replies));
        pipeline.call(Ok(Operation::Multi(parts)), None, into)
    }
}

/// Reads that all see the tree at one moment. Each succeeds or fails by itself.
#[derive(Debug)]
#[must_use = "nothing happens until it is committed"]
pub struct MultiReader<'a> {
    client: &'a Client,
    parts: Vec<Operation>,
}

/// What one read of a multi found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants are named for what was asked")]
pub enum MultiReadResult {
    Data { data: Data, stat: Stat },
    Children { children: Vec<String> },
    Error { err: Error },
}

impl MultiReader<'_> {
    /// Adds a [`Client::get_data`].
    pub fn add_get_data(&mut self, path: &str) -> Result<()> {
        let path = self.client.root.to_server(path)?;
        self.parts.push(Operation::GetData { path, watch: false });
        Ok(())
    }

    /// Adds a [`Client::list_children`].
    pub fn add_get_children(&mut self, path: &str) -> Result<()> {
        let path = self.client.root.to_server(path)?;
        self.parts.push(Operation::GetChildren { path, watch: false });
        Ok(())
    }

    /// Makes the reads, and leaves the reader empty.
    pub fn commit(&mut self) -> Result<Vec<MultiReadResult>> {
        self.send(self.client.blocking()).wait()
    }

    /// The pipelined form of [`commit`](Self::commit).
    pub fn submit(&mut self) -> Pending<Vec<MultiReadResult>> {
        self.send(self.client.pipeline())
    }

    fn send(&mut self, pipeline: Pipeline) -> Pending<Vec<MultiReadResult>> {
        let (parts, root) = (std::mem::take(&mut self.parts), self.client.root.clone());
        let result = move |result| read_result(result, &root);
        let into = pick!(Reply::MultiRead(results) => results.into_iter().map(result).collect());
        pipeline.call(Ok(Operation::MultiRead(parts)), None, into)
    }
}

fn read_result(result: Result<Reply>, root: &Chroot) -> MultiReadResult {
    match result {
        Ok(Reply::Data(data, stat)) => MultiReadResult::Data { data, stat },
        Ok(Reply::Children(names, _)) => MultiReadResult::Children { children: strings(&names) },
        Ok(_) => MultiReadResult::Error { err: Error::MarshallingError },
        Err(error) => MultiReadResult::Error { err: root.error_to_view(error) },
    }
}
