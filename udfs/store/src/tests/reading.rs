use std::io::ErrorKind;
use std::ops::Range;
use std::sync::{Arc, Barrier};

use super::*;
use crate::testing::{Request, Response, Server};

/// The bytes that each request asked for, but for the one that found the object.
fn asked(requests: &[Request]) -> Vec<usize> {
    requests[1..].iter().filter_map(Request::range).map(|(first, last)| last + 1 - first).collect()
}

/// A file of zeros of any size, which costs nothing to hold.
fn zeros(size: usize) -> (Object, Server) {
    let server = Server::start(move |request, _| {
        let (first, last) = request.range().unwrap();
        let range = format!("bytes {first}-{last}/{size}");
        Response::new(206, vec![0; last + 1 - first]).with("content-range", range)
    });
    (open(&isolated(), &format!("{}/zeros", server.endpoint())), server)
}

#[test]
fn a_reader_fetches_each_byte_once_and_several_ranges_at_a_time() {
    let (stores, proxy) = proxied("sequential", &[]);
    let content = noise(13 * MIB + 5);
    S3.put("s3://sequential/a", &content);
    let object = open(&stores, "s3://sequential/a");
    // Neither of these is answered until both have come.
    let meeting = Arc::new(Barrier::new(2));
    proxy.inject(move |request| {
        [2, 3].contains(&request.number).then(|| meeting.wait());
        None
    });
    assert!(drain(object.reader(0)).unwrap() == content);
    assert_eq!(asked(&proxy.requests()).iter().sum::<usize>(), content.len());
    for offset in [12 * MIB + 1, content.len() - 1, content.len()] {
        assert!(drain(object.reader(offset as u64)).unwrap() == content[offset..], "{offset}");
    }
    assert!(drain(object.reader(u64::MAX)).unwrap().is_empty());
}

#[test]
fn looking_at_the_start_again_and_again_costs_one_small_request() {
    let (stores, proxy) = proxied("glance", &[]);
    let content = noise(2 * MIB);
    S3.put("s3://glance/a", &content);
    let object = open(&stores, "s3://glance/a");
    object.prefetch();
    for _ in 0..3 {
        assert!(drain(object.reader(0).take(1 << 16)).unwrap() == content[..1 << 16]);
    }
    assert_eq!(asked(&proxy.requests()), [256 << 10]);
}

#[test]
fn column_chunks_are_merged_split_and_fetched_once() {
    let (stores, proxy) = proxied("columns", &[]);
    let content = noise(12 * MIB);
    S3.put("s3://columns/a", &content);
    let small = (0..50).map(|index| index * 1000..index * 1000 + 900);
    let mut chunks = Vec::from_iter(small.chain([MIB..10 * MIB, 10 * MIB..11 * MIB + 7]));
    let wide = |chunk: &Range<usize>| chunk.start as u64..chunk.end as u64;
    let ranges = open(&stores, "s3://columns/a").ranges(chunks.iter().rev().map(wide).collect());
    while !chunks.is_empty() {
        for chunk in &mut chunks {
            let page = chunk.start..chunk.end.min(chunk.start + 300_001);
            let header = drain(ranges.reader(page.start as u64).take(20)).unwrap();
            assert_eq!(header, content[page.start..][..20]);
            let body = ranges.read(page.start as u64 + 20, page.len() - 20).unwrap();
            assert!(body == content[page.start + 20..page.end]);
            chunk.start = page.end;
        }
        chunks.retain(|chunk| !chunk.is_empty());
    }
    let mut sizes = asked(&proxy.requests());
    sizes.sort();
    assert_eq!(sizes, [49_900, 2 * MIB + 7, 4 * MIB, 4 * MIB]);

    for (offset, length) in [(12 * MIB - 8, 8), (0, 2 * MIB), (5 * MIB, 10), (12 * MIB, 0)] {
        assert!(ranges.read(offset as u64, length).unwrap() == content[offset..][..length]);
    }
    for (offset, length) in [(12 * MIB as u64, 1), (u64::MAX, 2), (0, usize::MAX)] {
        assert_eq!(fails(ranges.read(offset, length), "past the end"), ErrorKind::UnexpectedEof);
    }
}

#[test]
fn any_ranges_and_any_reads_give_the_right_bytes() {
    let content = Arc::new(noise(3 * MIB));
    let served = content.clone();
    let server = Server::start(move |request, _| {
        let (first, last) = request.range().unwrap();
        let range = format!("bytes {first}-{last}/{}", served.len());
        Response::new(206, &served[first..=last]).with("content-range", range)
    });
    let object = open(&isolated(), &server.endpoint());
    let mut draws = (0_u64..).map(|index| xxh3_64(&index.to_le_bytes()));
    let mut below = |limit: usize| draws.next().unwrap() as usize % limit;
    for _ in 0..30 {
        // They overlap, run backwards and go past the end, as those of a damaged footer may.
        let ranges = (0..below(9)).map(|_| below(4 * MIB) as u64..below(4 * MIB) as u64);
        let ranges = object.ranges(ranges.collect());
        for _ in 0..20 {
            let offset = below(content.len());
            let length = (below(MIB) >> below(12)).min(content.len() - offset);
            assert!(ranges.read(offset as u64, length).unwrap() == content[offset..][..length]);
        }
    }
}

#[test]
fn no_more_than_about_32_mib_is_fetched_ahead() {
    let (object, server) = zeros(1 << 40);
    io::copy(&mut object.reader(0).take(60 * MIB as u64), &mut io::sink()).unwrap();
    assert!(asked(&server.requests()).iter().sum::<usize>() <= 92 * MIB);

    let (object, server) = zeros(1 << 32);
    let ranges = object.ranges(vec![0..1 << 31, 1 << 31..1 << 32]);
    for page in 0..30 {
        ranges.read(page << 20, MIB).unwrap();
        ranges.read((1 << 31) + (page << 20), MIB).unwrap();
    }
    assert!(asked(&server.requests()).iter().sum::<usize>() <= 96 * MIB);

    let (object, _server) = zeros(usize::MAX);
    let ranges = object.ranges(vec![0..1 << 62, 1 << 62..u64::MAX]);
    assert_eq!(ranges.read(u64::MAX - 2, 2).unwrap(), [0, 0][..]);
}

#[test]
fn an_object_that_changes_shrinks_or_vanishes_is_an_error() {
    let (stores, _proxy) = proxied("changing", &[]);
    let (address, content) = ("s3://changing/a", noise(MIB));
    for (after, words) in [(Some(MIB), "changed"), (Some(10), "changed"), (None, "was deleted")] {
        S3.put(address, &content);
        let object = stores.list("s3://changing").unwrap().remove(0);
        let mut reader = object.reader(0);
        reader.read_exact(&mut [0; 10]).unwrap();
        match after {
            Some(size) => S3.put(address, vec![1; size]),
            None => stores.delete(address).unwrap(),
        }
        fails(drain(&mut reader).map(drop), words);
        fails(drain(&mut reader).map(drop), words);
        fails(object.ranges(Vec::new()).read(MIB as u64 - 8, 8), words);
        if let Some(size) = after {
            assert!(drain(open(&stores, address).reader(0)).unwrap() == vec![1; size]);
        }
    }
}

#[test]
fn get_takes_one_request_and_has_a_limit() {
    let (stores, proxy) = proxied("whole", &[]);
    S3.put("s3://whole/a", "12345");
    assert_eq!(stores.get("s3://whole/a", 5).unwrap(), "12345");
    assert_eq!(proxy.requests().len(), 1);
    assert_eq!(fails(stores.get("s3://whole/a", 4), "limit of 4"), ErrorKind::FileTooLarge);
}

#[tokio::test]
async fn stores_work_and_drop_inside_another_runtime() {
    S3.create_bucket("nested");
    write(&S3.stores(), "s3://nested/a", b"text").unwrap();
    let reader = open(&S3.stores(), "s3://nested/a").reader(1);
    assert_eq!(drain(reader).unwrap(), b"ext");
}
