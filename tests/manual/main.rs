//! Holds the README and the manual to the binary.
//!
//! A sample is a `console` block: commands after `$ `, each followed by what it prints. A comment just
//! above it says where the commands run:
//!
//! | Comment | The commands run |
//! |---|---|
//! | `<!-- scene: NAME -->` | In a new home folder, after `scenes/NAME.sh` |
//! | `<!-- then -->` | Where the page's last sample left off |
//! | `<!-- then: NAME -->` | The same, after `scenes/NAME.sh` |
//!
//! Any other block must be in a language that a reader types, or be marked `<!-- not output: WHY -->`.
//! [`likeness`] says how a sample may differ from the real output.
//!
//! `UPDATE_SAMPLES=1` puts the real output, whole, in place of each that differs. `SAMPLES_IN=docs/hook.md`
//! keeps to one page.

mod likeness;
mod page;
mod stage;
#[path = "../support/mod.rs"]
mod support;

use std::path::Path;
use std::sync::Mutex;

use page::Page;
use support::in_checkout;

fn pages() -> Vec<Page> {
    let docs = in_checkout("docs").read_dir().unwrap();
    let docs = docs.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    docs.filter(|name| name.ends_with(".md"))
        .chain(["README.md".into(), "CHANGELOG.md".into()])
        .map(|name| Page::read(&name))
        .collect()
}

/// Runs a page's samples, and returns a complaint about each that is wrong.
fn check_samples(page: &Page) -> Vec<String> {
    let scenes = match page.scenes() {
        Ok(scenes) => scenes,
        Err(complaint) => return vec![complaint],
    };
    let mut wrong = Vec::new();
    for scene in &scenes {
        let results = scene.commands().zip(stage::perform(scene));
        wrong.extend(results.filter(|(command, real)| !likeness::shows(&command.output, real)));
    }
    if std::env::var_os("UPDATE_SAMPLES").is_some() && !wrong.is_empty() {
        std::fs::write(in_checkout(&page.name), page.with_outputs(&wrong)).unwrap();
        return Vec::new();
    }
    let complaints = wrong.iter().map(|(command, real)| {
        let place = page.place(command.output_range.start - 1);
        let difference = diffy::create_patch(&command.output, real);
        format!("{place}: $ {}\n{difference}", command.line)
    });
    complaints.collect()
}

#[test]
fn every_sample_is_what_the_binary_prints() {
    let mut pages = pages();
    if let Ok(only) = std::env::var("SAMPLES_IN") {
        pages.retain(|page| page.name == only);
        assert!(!pages.is_empty(), "there is no page {only}");
    }
    let (waiting, complaints) = (Mutex::new(pages), Mutex::new(Vec::new()));
    let next_page = || waiting.lock().unwrap().pop();
    std::thread::scope(|scope| {
        // Each scene uses several cores by itself.
        for _ in 0..2 {
            scope.spawn(|| {
                while let Some(page) = next_page() {
                    let found = check_samples(&page);
                    complaints.lock().unwrap().extend(found);
                }
            });
        }
    });
    let complaints = complaints.into_inner().unwrap();
    assert!(
        complaints.is_empty(),
        "{}\nIf the new output is right, run `UPDATE_SAMPLES=1 tests/run --test manual`.",
        complaints.join("\n")
    );
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        for link in page.links().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = match file {
                "" => page.name.clone(),
                _ => Path::new(&page.name)
                    .with_file_name(file)
                    .display()
                    .to_string(),
            };
            let is_there = in_checkout(&target).exists()
                && (anchor.is_empty() || Page::read(&target).anchors().contains(&anchor.into()));
            if !is_there {
                broken.push(format!("{}: {link}", page.name));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_page() {
    let links: Vec<_> = Page::read("README.md").links().collect();
    for page in pages().iter().filter(|page| page.name != "README.md") {
        assert!(links.contains(&page.name), "{}", page.name);
    }
}
