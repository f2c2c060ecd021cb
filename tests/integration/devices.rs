//! Discovery, through the real cudarc and NVML code against a stand-in driver.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::machine::{Machine, stand_in_worker};
use crate::scratch::{Outcome, Scratch, column, parse_lines};

const STARTS: [&str; 4] = ["aa11", "aa22", "bb33", "cc44"];
const MIB: u64 = 1 << 20;

fn uuid(card: usize) -> String {
    format!("GPU-{}0000-0000-0000-0000-000000000000", STARTS[card])
}

fn machine() -> Machine {
    Machine::new(Scratch::new(), "1000 2000 3000 4000")
}

/// The GPUs that `devices` lists, and its notes.
fn survey(machine: &Machine, variables: &[(&str, &str)]) -> (Vec<Value>, String) {
    let mut command = machine.command(&["devices", "--format", "jsonl"]);
    let outcome = Outcome::of(command.envs(variables.iter().copied())).ok();
    let mut rows = parse_lines(&outcome.stdout);
    assert_eq!(rows.pop().unwrap()["uuid"], Value::Null, "the CPU comes last");
    (rows, outcome.stderr)
}

#[test]
fn each_form_of_cuda_visible_devices_gives_the_right_cards_their_own_memory() {
    #[rustfmt::skip]
    let table: &[(&str, &[usize], &str)] = &[
        ("3,2,1,0", &[3, 2, 1, 0], ""), ("3,1", &[3, 1], "hides 2 of 4"),
        ("", &[], "hides every GPU"), ("-1", &[], "hides every GPU"),
        ("0,-1,2", &[0], "ends at `-1`"), ("0,2,-1,1", &[0, 2], "ends at `-1`"),
        ("7", &[], "ends at `7`"), ("0,7,1", &[0], "ends at `7`"),
        ("1,1", &[], "`1` twice"), ("0,1,0", &[], "`0` twice"),
        ("0,-1,0", &[0], "ends at `-1`"), ("0,7,0", &[], "`0` twice"),
        (" 1 , 2", &[1, 2], "hides 2"), ("0 1", &[0], "hides 3"),
        ("0,1,", &[0, 1], "hides 2"), ("0,,1", &[0], "ends at ``"), (",0", &[], "starts with"),
        ("1gpu2,2ampere", &[1, 2], "hides 2"), ("+1,02", &[1, 2], "hides 2"),
        ("all", &[], "ends at `all`"), ("NoDevFiles", &[], "ends at"), ("\"0,1\"", &[], "starts with"),
        ("GPU-bb33", &[2], "hides 3"), ("GPU-c,GPU-b", &[3, 2], "hides 2"),
        ("GPU-aa", &[], "ends at `GPU-aa`"), ("GPU-b,GPU-aa,GPU-c", &[2], "ends at `GPU-aa`"),
        ("GPU-b,GPU-bb33", &[], "a GPU twice"), ("GPU-b, GPU-c", &[2], "ends at ` GPU-c`"),
        ("GPU-b,0", &[2], "ends at `0`"), ("0,GPU-b", &[0], "ends at `GPU-b`"),
        ("gpu-bb33", &[], "ends at"), ("+", &[], "ends at `+`"), ("-", &[], "ends at `-`"),
    ];
    let machine = machine();
    let listing = |cards: &[usize]| -> Vec<Value> {
        let row = |(ordinal, card): (usize, &usize)| {
            json!({
                "ordinal": ordinal, "uuid": uuid(*card), "name": format!("Stand-in {card}"),
                "free_bytes": (*card as u64 + 1) * 1000 * MIB, "total_bytes": 81920 * MIB,
                "memory_source": "NVML",
            })
        };
        cards.iter().enumerate().map(row).collect()
    };
    assert_eq!(survey(&machine, &[]), (listing(&[0, 1, 2, 3]), String::new()));
    for (variable, cards, note) in table {
        let (rows, notes) = survey(&machine, &[("CUDA_VISIBLE_DEVICES", variable)]);
        assert_eq!(rows, listing(cards), "{variable}");
        assert!(notes.contains(note) && notes.is_empty() == note.is_empty(), "{variable}: {notes}");
    }
}

#[test]
fn when_nvml_fails_the_driver_is_asked_then_nvidia_smi_and_unknown_is_not_zero() {
    let machine = machine().with("CUDA_VISIBLE_DEVICES", "3,1");
    let memory = |faults: &str| {
        let (rows, _) = survey(&machine, &[("STAND_IN_DRIVER", faults)]);
        (column(&rows, "free_bytes"), rows[0]["memory_source"].clone())
    };
    let from_driver = (json!([3700 * MIB, 1700 * MIB]), json!("cuMemGetInfo"));
    for fault in ["no-nvml", "no-permission", "not-supported", "zero-memory"] {
        assert_eq!(memory(fault), from_driver, "{fault}");
    }
    assert_eq!(memory("not-supported integrated").1, "the kernel");
    assert_eq!(memory("no-nvml no-context"), (json!([null, null]), Value::Null));

    let report = format!("{}, [N/A], [N/A]\n{}, 123, 456", uuid(1), uuid(3));
    machine.scratch.write("nvidia-smi", format!("#!/bin/sh\necho '{report}'\n"));
    let program = machine.scratch.path("nvidia-smi");
    fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!(memory("no-nvml no-context"), (json!([123 * MIB, null]), json!("nvidia-smi")));

    machine.compile_driver(&["-DOLD_NVML"]);
    assert_eq!(memory(""), from_driver);
}

#[test]
fn a_mig_slice_goes_by_its_own_uuid_with_or_without_nvml() {
    let machine = machine().with("CUDA_VISIBLE_DEVICES", "MIG-bb33");
    for faults in ["mig", "mig no-permission", "mig no-nvml"] {
        let (rows, _) = survey(&machine, &[("STAND_IN_DRIVER", faults)]);
        assert_eq!(column(&rows, "uuid"), json!(["MIG-bb330000-0000-0000-0000-000000000077"]));
        assert!(rows[0]["free_bytes"].as_u64().unwrap() >= 2700 * MIB);
    }
}

#[test]
fn a_toolkit_stub_a_missing_function_and_a_lost_card_are_named() {
    let machine = machine();
    let (rows, notes) = survey(&machine, &[("STAND_IN_DRIVER", "toolkit-stub")]);
    assert!(rows.is_empty() && notes.contains("the toolkit's stub"), "{notes}");
    let (rows, notes) = survey(&machine, &[("STAND_IN_DRIVER", "first-is-lost")]);
    assert_eq!(column(&rows, "ordinal"), json!([1, 2, 3]));
    assert!(notes.contains("cuda:0 is left out"), "{notes}");
    machine.compile_driver(&["-DcuDeviceGetUuid_v2=absent"]);
    let (rows, notes) = survey(&machine, &[]);
    assert!(rows.is_empty() && notes.contains("too old"), "{notes}");
}

#[test]
fn a_driver_too_old_for_libtorch_is_named_with_the_command() {
    let scratch = Scratch::with("home/libtorch/version.py", "cuda: Optional[str] = '13.0'\n");
    let worker = scratch.path("home/bin/dj-sql-torch");
    fs::create_dir(scratch.path("home/bin")).unwrap();
    symlink(stand_in_worker(), &worker).unwrap();
    let machine = Machine::new(scratch, "40960").with("STAND_IN_DRIVER", "cuda12");
    let machine = machine.with("DJ_SQL_WORKER", worker.to_str().unwrap());
    let words = ["supports CUDA 12.4", "needs CUDA 13", "scripts/install-models --cuda12"];
    let (_, notes) = survey(&machine, &[]);
    assert!(words.iter().all(|word| notes.contains(word)), "{notes}");
    machine.sql("", "SELECT embed('a')").fails(1, &words);
    machine.query("", "SELECT embed('a', accelerator => 'cpu')");

    machine.scratch.write("home/libtorch/version.py", "cuda: Optional[str] = '12.8'\n");
    machine.query("", "SELECT embed('a')");
    assert_eq!(machine.usage("device"), ["cuda:0"]);
}

#[test]
fn with_no_card_the_cpu_is_the_device_unless_a_gpu_was_asked_for() {
    let machine = machine().with("CUDA_VISIBLE_DEVICES", "7");
    let outcome = machine.sql("", "SELECT embed('a'); SELECT embed('b')").ok();
    assert_eq!(outcome.stderr.matches("CUDA-tagged operators run on the CPU").count(), 1);
    assert_eq!(machine.usage("device"), ["cpu"]);
    for (argument, said) in [("accelerator => 'cuda'", "'cuda'"), ("num_gpus => 0.5", "`num_gpus`")]
    {
        let outcome = machine.sql("", &format!("SELECT embed('a', {argument})"));
        outcome.fails(1, &["embed", said, "no CUDA device", "ends at `7`"]);
    }
}
