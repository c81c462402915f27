//! `--model hf:…`, against a mock of the Hub on loopback.

mod mock;

use std::fs;
use std::path::PathBuf;
use std::process::Child;

use self::mock::{Fault, Hub, range_start};
use crate::{Folder, Outcome};

const TINY: &str = "hf:owner/tiny";
const REPOSITORY: &str = "hub/models--owner--tiny";

fn begin(hub: &Hub, folder: &Folder, model: &str, variables: &[(&str, &str)]) -> Child {
    let args = ["--raw", "-p", "a", "--choice", "b", "--threads", "1", "--ctx-size", "64"];
    let mut command = folder.command(&[&["generate", "--model", model], &args[..]].concat());
    // No proxy, token or cache of the user's comes into it.
    command.env_clear().env("HF_ENDPOINT", &hub.url);
    command.envs(["HOME", "HF_HOME"].map(|name| (name, folder.0.path())));
    command.envs(variables.iter().copied()).spawn().unwrap()
}

fn run(hub: &Hub, folder: &Folder, model: &str, variables: &[(&str, &str)]) -> Outcome {
    Outcome::of(begin(hub, folder, model, variables))
}

fn in_cache(folder: &Folder, path: &str) -> PathBuf {
    folder.0.path().join(REPOSITORY).join(path)
}

fn blobs(folder: &Folder) -> Vec<String> {
    let entries = fs::read_dir(in_cache(folder, "blobs")).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[track_caller]
fn assert_is_whole(hub: &Hub, folder: &Folder) {
    let file = fs::read(in_cache(folder, "snapshots/c0ffee/tiny-Q4_K_M.gguf")).unwrap();
    assert!(file == hub.state().bytes);
    assert_eq!(blobs(folder), [hub.state().hash.clone()]);
}

#[test]
fn a_model_is_downloaded_once_into_the_usual_cache() {
    let (hub, folder) = (Hub::start(), Folder::new());
    let first = run(&hub, &folder, TINY, &[]).expect(0);
    assert!(first.stdout == "b" && first.stderr.contains("downloading"), "{first:?}");
    assert_is_whole(&hub, &folder);
    assert_eq!(fs::read_to_string(in_cache(&folder, "refs/main")).unwrap(), "c0ffee");

    hub.state().to_hub.clear();
    assert_eq!(run(&hub, &folder, TINY, &[]).expect(0).stderr, "");
    let offline = [("HF_HUB_OFFLINE", "1")];
    run(&hub, &folder, "hf:owner/tiny:f16", &offline).expect_refusal("HF_HUB_OFFLINE");
    assert_eq!(hub.state().to_hub, [""; 0]);
}

#[test]
fn a_new_commit_loses_no_model() {
    let (hub, folder) = (Hub::start(), Folder::new());
    run(&hub, &folder, TINY, &[]).expect(0);
    hub.state().commit = "decade";
    run(&hub, &folder, "hf:owner/tiny:f16", &[]).expect(0);
    assert!(in_cache(&folder, "snapshots/decade/tiny-F16.gguf").exists());
    for model in [TINY, "hf:owner/tiny:f16"] {
        run(&hub, &folder, model, &[("HF_HUB_OFFLINE", "1")]).expect(0);
    }
}

#[test]
fn a_download_goes_on_from_where_it_broke() {
    let (hub, folder) = (Hub::start(), Folder::new());
    hub.state().faults = [Fault::Cut(1000), Fault::Status(403)].into();
    run(&hub, &folder, TINY, &[]).expect_refusal("status 403");
    assert_eq!(blobs(&folder), [format!("{}.incomplete", hub.state().hash)]);

    // There are more cuts than tries, but each gets further.
    let cuts = [Fault::Cut(10); 5];
    hub.state().faults = [&[Fault::Status(503)], &cuts[..]].concat().into();
    run(&hub, &folder, TINY, &[]).expect(0);
    assert_is_whole(&hub, &folder);
    let starts = Vec::from_iter(hub.state().to_storage.iter().filter_map(|it| range_start(it)));
    assert_eq!(starts, [1000, 1000, 1000, 1010, 1020, 1030, 1040, 1050]);
}

#[test]
fn a_server_may_stall_or_ignore_the_range() {
    let (hub, folder) = (Hub::start(), Folder::new());
    hub.state().faults = [Fault::Stall(1000), Fault::IgnoredRange].into();
    run(&hub, &folder, TINY, &[("HF_HUB_DOWNLOAD_TIMEOUT", "1")]).expect(0);
    assert_is_whole(&hub, &folder);
}

#[test]
fn a_server_that_keeps_failing_is_given_up() {
    let (hub, folder) = (Hub::start(), Folder::new());
    hub.state().faults = [Fault::Status(503); 9].into();
    run(&hub, &folder, TINY, &[]).expect_refusal("status 503");
}

#[test]
fn a_wrong_file_never_gets_its_name() {
    let (hub, folder) = (Hub::start(), Folder::new());
    for fault in [Fault::WrongByte, Fault::ExtraBytes] {
        hub.state().faults = [fault].into();
        run(&hub, &folder, TINY, &[]).expect_refusal("wrong size or hash");
        assert!(blobs(&folder).is_empty() && !in_cache(&folder, "snapshots").exists());
    }
    // What other runs have left is not trusted.
    let blob = format!("blobs/{}", hub.state().hash);
    fs::write(in_cache(&folder, &blob), vec![0; hub.state().bytes.len()]).unwrap();
    fs::write(in_cache(&folder, &format!("{blob}.incomplete")), "rubbish").unwrap();
    run(&hub, &folder, TINY, &[]).expect(0);
    assert_is_whole(&hub, &folder);
}

#[test]
fn a_small_file_is_checked_against_gits_hash() {
    let hub = Hub::start();
    // As `git hash-object` gives it.
    let mut state = hub.state();
    (state.bytes, state.hash) =
        ("hello\n".into(), "ce013625030ba8dba906f756967f9e9ca394464a".into());
    state.faults = [Fault::WrongByte].into();
    drop(state);
    run(&hub, &Folder::new(), TINY, &[]).expect_refusal("wrong size or hash");
    run(&hub, &Folder::new(), TINY, &[]).expect_refusal("it is not a GGUF file");
}

#[test]
fn processes_that_start_together_download_once() {
    let (hub, folder) = (Hub::start(), Folder::new());
    for child in [(); 3].map(|()| begin(&hub, &folder, TINY, &[])) {
        Outcome::of(child).expect(0);
    }
    assert_is_whole(&hub, &folder);
    assert_eq!(hub.state().to_storage.len(), 1);
}

#[test]
fn the_token_goes_only_to_the_hub() {
    for (variables, token) in [
        (&[("HF_TOKEN", "given")][..], "given"),
        (&[("HF_TOKEN_PATH", "~/elsewhere")], "named"),
        (&[], "saved"),
    ] {
        let hub = Hub::start();
        let folder = Folder::new().with("token", "saved\n").with("elsewhere", "named\n");
        run(&hub, &folder, "hf:owner/renamed", variables).expect(0);
        let state = hub.state();
        assert!(state.to_hub.iter().all(|head| head.contains(&format!("bearer {token}"))));
        assert!(state.to_storage.len() == 1 && !state.to_storage[0].contains("authorization"));
    }
}

#[test]
fn the_cache_is_where_hugging_faces_own_tools_have_it() {
    let hub = Hub::start();
    for (variable, cache) in [
        (("XDG_CACHE_HOME", ""), ".cache/huggingface/hub"),
        (("XDG_CACHE_HOME", "xdg"), "xdg/huggingface/hub"),
        (("HF_HUB_CACHE", "own"), "own"),
    ] {
        let folder = Folder::new();
        run(&hub, &folder, TINY, &[("HF_HOME", ""), variable]).expect(0);
        assert!(folder.0.path().join(cache).join("models--owner--tiny/refs/main").exists());
    }
}

#[test]
fn the_systems_certificates_are_trusted() {
    let (hub, certificate) = Hub::start_with_tls();
    let folder = Folder::new().with("own.pem", certificate);
    run(&hub, &folder, TINY, &[]).expect_refusal("SSL_CERT_FILE");
    run(&hub, &folder, TINY, &[("SSL_CERT_FILE", "own.pem")]).expect(0);
}

#[test]
fn a_wrong_name_is_refused_with_its_cause() {
    let (hub, folder) = (Hub::start(), Folder::new());
    run(&hub, &folder, "hf:owner/tiny:Q2_K", &[]).expect_refusal("tiny-F16");
    run(&hub, &folder, "hf:owner/other", &[]).expect_refusal("can't download owner/other");
    for name in ["hf:tiny", "hf:../tiny", "hf:owner/tiny:", "hf:owner/tiny/file.gguf"] {
        run(&hub, &folder, name, &[]).expect_refusal("not of the form");
    }
    hub.state().commit = "../elsewhere";
    run(&hub, &folder, TINY, &[]).expect_refusal("for a commit");
}

#[test]
fn safetensors_come_with_advice() {
    let (hub, folder) = (Hub::start(), Folder::new().with("model.safetensors", "weights"));
    hub.state().files = vec!["config.json", "model.safetensors"];
    for model in [TINY, "hf:owner/tiny:Q8_0", ".", "model.safetensors"] {
        run(&hub, &folder, model, &[]).expect_refusal("convert_hf_to_gguf.py");
    }
    run(&hub, &folder.with("m.gguf", ""), ".", &[]).expect_refusal("such as ./m.gguf");
}
