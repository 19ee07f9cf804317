//! Reads a page's samples, links and headings.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::support::in_checkout;

/// A block in one of these is something for the reader to type or save.
const INPUT_LANGUAGES: [&str; 6] = ["sh", "python", "toml", "yaml", "dockerfile", "diff"];

pub struct Page {
    /// Its path in the checkout.
    pub name: String,
    text: String,
}

/// All that happens in one shell.
#[derive(Debug)]
pub struct Scene {
    pub steps: Vec<Step>,
}

#[derive(Debug)]
pub enum Step {
    /// The name of a script in `scenes/`, which the page does not show.
    Script(String),
    Command(Command),
}

#[derive(Debug)]
pub struct Command {
    pub line: String,
    /// What the page says that it prints.
    pub output: String,
    pub output_range: Range<usize>,
}

impl Scene {
    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        self.steps.iter().filter_map(|step| match step {
            Step::Script(_) => None,
            Step::Command(command) => Some(command),
        })
    }
}

impl Page {
    pub fn read(name: &str) -> Self {
        Self {
            name: name.into(),
            text: std::fs::read_to_string(in_checkout(name)).unwrap(),
        }
    }

    fn events(&self) -> Parser<'_> {
        Parser::new_ext(&self.text, Options::ENABLE_TABLES)
    }

    pub fn place(&self, offset: usize) -> String {
        let line = self.text[..offset].matches('\n').count() + 1;
        format!("{}:{line}", self.name)
    }

    /// Fails if the page has a block that may be output, and that nothing would check.
    pub fn scenes(&self) -> Result<Vec<Scene>, String> {
        let mut scenes = Vec::new();
        for (event, block) in self.events().into_offset_iter() {
            let language = match &event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => language.as_ref(),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => "",
                _ => continue,
            };
            self.add_block(&mut scenes, language, block.clone())
                .map_err(|why| {
                    let place = self.place(block.start);
                    format!("{place}: {why}. See tests/manual/main.rs")
                })?;
        }
        Ok(scenes)
    }

    fn add_block(
        &self,
        scenes: &mut Vec<Scene>,
        language: &str,
        block: Range<usize>,
    ) -> Result<(), &'static str> {
        let comment = self.comment_above(block.start).unwrap_or_default();
        let (mark, name) = comment.split_once(": ").unwrap_or((comment, ""));
        if language != "console" {
            let has_prompt = self.text[block].lines().any(|it| it.starts_with("$ "));
            let is_input = INPUT_LANGUAGES.contains(&language) || mark == "not output";
            return match is_input && !has_prompt {
                true => Ok(()),
                false => Err("this may be output, so make it a `console` block with a scene"),
            };
        }
        match mark {
            "scene" => scenes.push(Scene { steps: Vec::new() }),
            "then" => {}
            _ => return Err("this sample has no scene"),
        }
        let scene = scenes.last_mut().ok_or("no scene comes before this")?;
        if !name.is_empty() {
            scene.steps.push(Step::Script(name.into()));
        }
        let commands = self.commands_in(block)?;
        scene.steps.extend(commands.into_iter().map(Step::Command));
        Ok(())
    }

    fn comment_above(&self, offset: usize) -> Option<&str> {
        let line = self.text[..offset].trim_end().lines().last()?;
        line.strip_prefix("<!-- ")?.strip_suffix(" -->")
    }

    fn commands_in(&self, block: Range<usize>) -> Result<Vec<Command>, &'static str> {
        let lines: Vec<_> = self.text[block.clone()].split_inclusive('\n').collect();
        let [opening_fence, inside @ .., _closing_fence] = &lines[..] else {
            return Err("this sample is empty");
        };
        let mut commands: Vec<Command> = Vec::new();
        let mut end = block.start + opening_fence.len();
        for line in inside {
            end += line.len();
            if let Some(line) = line.strip_prefix("$ ") {
                commands.push(Command {
                    line: line.trim_end().into(),
                    output: String::new(),
                    output_range: end..end,
                });
            } else {
                let command = commands.last_mut().ok_or("this output has no command")?;
                command.output += line;
                command.output_range.end = end;
            }
        }
        Ok(commands)
    }

    /// The page, with other output for some commands. They are in the page's order.
    pub fn with_outputs(&self, outputs: &[(&Command, String)]) -> String {
        let mut text = self.text.clone();
        for (command, output) in outputs.iter().rev() {
            text.replace_range(command.output_range.clone(), output);
        }
        text
    }

    pub fn links(&self) -> impl Iterator<Item = String> {
        self.events().filter_map(|event| match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                Some(dest_url.into_string())
            }
            _ => None,
        })
    }

    /// The name that GitHub gives to each heading.
    pub fn anchors(&self) -> Vec<String> {
        let (mut anchors, mut words) = (Vec::new(), String::new());
        for event in self.events() {
            match event {
                Event::Start(Tag::Heading { .. }) => words.clear(),
                Event::Text(text) | Event::Code(text) => words += &text,
                Event::End(TagEnd::Heading(_)) => {
                    words.retain(|it| it.is_alphanumeric() || " -_".contains(it));
                    anchors.push(words.to_lowercase().replace(' ', "-"));
                }
                _ => {}
            }
        }
        anchors
    }
}

fn page(text: &str) -> Page {
    Page {
        name: "page.md".into(),
        text: text.into(),
    }
}

#[test]
fn no_sample_goes_unchecked() {
    for text in [
        "```console\n$ claimcheck pr\n```",
        "<!-- not output: trust me -->\n```console\n$ claimcheck pr\n```",
        "<!-- then -->\n```console\n$ claimcheck pr\n```",
        "<!-- scene: shop -->\n```console\nKILLED\n```",
        "<!-- scene: shop -->\n```text\nKILLED\n```",
        "```sh\n$ claimcheck pr\nKILLED\n```",
        "```json\n{}\n```",
        "```\nKILLED\n```",
        "It prints:\n\n    KILLED\n",
        "- It prints:\n\n  ```text\n  KILLED\n  ```\n",
    ] {
        assert!(page(text).scenes().is_err(), "{text}");
    }
}

#[test]
fn an_update_replaces_only_the_output() {
    let text = "<!-- scene: shop -->\n```console\n$ one\n$ two\nold\n\nolder\n```\n\n\
                <!-- then -->\n```console\n$ three\nkept\n```\n";
    let page = page(text);
    let scenes = page.scenes().unwrap();
    let commands: Vec<_> = scenes[0].commands().collect();
    assert_eq!((scenes.len(), commands.len()), (1, 3));
    let updated = page.with_outputs(&[(commands[0], "1\n".into()), (commands[1], "2\n".into())]);
    assert_eq!(
        updated,
        text.replace("$ two\nold\n\nolder\n", "1\n$ two\n2\n")
    );
}
