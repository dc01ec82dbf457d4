use anyhow::anyhow;
use clap::ValueEnum;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::style::Color;
use termion::event::Key;

use super::Screen;
use crate::admin::status::{Connection, Status};
use crate::admin::usage::Client;
use crate::cli::top::scene::{self, connection, has_line, shop};
use crate::cli::top::views::{Choice, Order, View};

struct User {
    screen: Screen,
    terminal: Terminal<TestBackend>,
}

impl User {
    fn watching(width: u16, height: u16, fill: impl Fn(&mut Status, u64)) -> Self {
        let choice = Choice { order: Order::Bytes, filter: String::new() };
        let screen = Screen::new(scene::activity(fill), View::Clients, choice);
        Self { screen, terminal: Terminal::new(TestBackend::new(width, height)).unwrap() }
    }

    fn sees(&mut self) -> String {
        let frame = self.terminal.draw(|frame| self.screen.draw(frame)).unwrap();
        let rows = frame.buffer.content.chunks(frame.area.width.max(1).into());
        let rows = rows.map(|row| String::from_iter(row.iter().map(|cell| cell.symbol())));
        let text: String = rows.map(|row| row.trim_end().to_owned() + "\n").collect();
        println!("{text}");
        text
    }

    fn presses(&mut self, key: Key) -> String {
        self.sees();
        self.screen.press(key);
        self.sees()
    }

    fn types(&mut self, text: &str) -> String {
        text.chars().for_each(|letter| self.screen.press(Key::Char(letter)));
        self.sees()
    }
}

/// The text with its lines joined, as a reader takes it.
fn unwrapped(screen: &str) -> String {
    Vec::from_iter(screen.split_whitespace()).join(" ")
}

fn selected(screen: &str) -> &str {
    screen.split_once('▌').and_then(|(_, row)| row.split(' ').next()).unwrap_or_default()
}

/// Fifty clients, of which `app-00` sends most.
fn crowd(status: &mut Status, second: u64) {
    status.connections.extend((0..50).map(|id| connection(id, &format!("app-{id:02}"), 1)));
    status.connections.iter_mut().for_each(|c| c.bytes_to_broker = (100 - c.id) * second);
}

#[test]
fn at_80_by_24_verdicts_wrap_and_lag_and_rates_stay() {
    let screen = User::watching(80, 24, shop).sees();
    for finding in &scene::status(1, shop).findings[..2] {
        assert!(unwrapped(&screen).contains(&format!("{} fix {}", finding.evidence, finding.fix)));
    }
    assert!(unwrapped(&screen).contains("take it: 6.0 MiB/s, 100% of all that is sent"));
    assert!(has_line(&screen, &["FETCH  COMMITTED"]));
    assert!(has_line(&screen, &["backfill", " 800 ", "6.0M/s", "requests_in_flight"]));
    assert!(has_line(&screen, &["invoicer", "601K/s", " 120 ", " 1900 "]));
}

#[test]
fn a_long_name_is_cut_before_any_lag_or_rate_goes() {
    let mut user = User::watching(80, 24, |status, second| {
        shop(status, second);
        let name = "a-name-that-goes-on-".repeat(6);
        status.connections[0].client_id = Some(name.clone());
        status.clients[1].groups = vec![name.clone()];
        (status.topics[0].topic, status.groups[0].group) = (name.clone(), name);
    });
    assert!(has_line(&user.sees(), &["invoicer", "601K/s", " 120 ", " 1900 "]));
    assert!(has_line(&user.types("2"), &["▌a-name", "…", "6.0M/s", " 120 ", " 1900"]));
    assert!(has_line(&user.types("3"), &["▌a-name", "…", " 120 ", " 1900 "]));
    assert!(has_line(&user.types("5"), &["invoicer", " 10 ", "601K/s", " 120 "]));
}

#[test]
fn a_client_whose_connections_are_all_closed_has_a_row() {
    let screen = User::watching(170, 30, shop).sees();
    assert!(has_line(&screen, &[" checkout ", " 0 ", " 20 ", " 10 ", "producer-churn"]));
}

#[test]
fn the_numbered_ids_of_producers_that_are_made_anew_share_a_row() {
    let mut user = User::watching(170, 30, |status, second| {
        shop(status, second);
        status.findings[0].client_id = Some("producer-*".into());
        let ids = (1..=30 * second).map(|number| format!("producer-{number}"));
        let client = |client_id| Client { client_id, new_connections: 2, ..Client::default() };
        status.clients = ids.chain(["producer-east".into()]).map(client).collect();
        status.connections =
            vec![Connection { age_seconds: 60.0, ..connection(1, "producer-1", 1) }];
    });
    assert!(has_line(&user.sees(), &[" producer-* ", " 60 ", "producer-churn"]));
    assert_eq!(user.screen.cursor.keys, ["producer-1", "producer-*", "producer-east"]);
}

#[test]
fn digits_tab_and_arrows_switch_the_view() {
    let mut user = User::watching(120, 30, shop);
    assert_eq!(selected(&user.types("2")), "orders");
    assert_eq!(selected(&user.types("\t")), "billing");
    assert!(has_line(&user.presses(Key::Right), &["▌1", "kafka-1:9092"]));
    assert_eq!(selected(&user.presses(Key::BackTab)), "billing");
    assert_eq!(selected(&user.types("19")), "backfill");
    assert!(has_line(&user.presses(Key::Left), &["ENDED", "metadata-storm"]));
}

#[test]
fn the_filter_takes_every_letter_and_hides_rows_but_no_verdict() {
    let mut user = User::watching(120, 30, shop);
    assert!(user.types("/qs1").contains("Nothing matches the filter"));
    assert!(!user.screen.has_quit);
    (0..3).for_each(|_| user.screen.press(Key::Backspace));

    let screen = user.types("BILL\n");
    assert_eq!(user.screen.cursor.keys, ["invoicer"], "it is in the group billing");
    assert!(screen.contains("backfill sends faster") && screen.contains("/BILL"));

    assert_eq!(selected(&user.presses(Key::Esc)), "backfill");
    assert!(!user.screen.has_quit);
    user.presses(Key::Esc);
    assert!(user.screen.has_quit);
}

#[test]
fn each_view_cycles_through_the_orders_that_it_has() {
    let mut user = User::watching(120, 30, shop);
    for order in ["requests", "in-flight", "paused", "lag", "client", "bytes"] {
        let screen = user.types("s");
        assert!(screen.contains(&format!("sort: {order} ")));
        assert_eq!(selected(&screen), if order == "lag" { "invoicer" } else { "backfill" });
    }
    assert!(user.types("3").contains("sort: lag") && user.types("s").contains("sort: name"));
    assert!(!user.types("4s").contains("sort:"));
}

#[test]
fn the_selection_scrolls_and_follows_its_row() {
    let mut user = User::watching(80, 24, crowd);
    for (key, row) in [
        (Key::Up, "app-00"),
        (Key::End, "app-49"),
        (Key::PageDown, "app-49"),
        (Key::PageUp, "app-39"),
        (Key::Char('k'), "app-38"),
        (Key::Home, "app-00"),
        (Key::Char(' '), "app-10"),
        (Key::Char('j'), "app-11"),
    ] {
        assert_eq!(selected(&user.presses(key)), row, "{key:?}");
    }
    user.screen.receive(Ok(scene::status(3, |status, second| {
        crowd(status, second);
        status.connections[11].bytes_to_broker = 0;
    })));
    let screen = user.sees();
    assert!(selected(&screen) == "app-11" && screen.contains("50 of 50"));
}

#[test]
fn details_show_where_they_fit_and_on_request() {
    let lags = "orders (fetch lag 120, committed lag 1900)";
    let mut roomy = User::watching(120, 40, shop);
    assert!(roomy.types("3").contains(lags) && !roomy.types("\n").contains(lags));

    let mut crowded = User::watching(80, 24, crowd);
    assert!(!has_line(&crowded.sees(), &["client ", "app-00"]));
    assert!(has_line(&crowded.types("\n"), &["client ", "app-00"]));
}

#[test]
fn verdicts_that_do_not_fit_are_counted_and_have_a_view_of_their_own() {
    let mut user = User::watching(80, 24, |status, second| {
        shop(status, second);
        let churn = status.findings.swap_remove(0);
        status.findings = vec![churn; 30];
        status.findings[29].fix = "This is the last fix.".into();
    });
    let screen = user.sees();
    let hidden = 31 - screen.matches("APPLICATION").count();
    assert!(screen.contains(&format!("and {hidden} more: press 6")));
    assert!(has_line(&screen, &["invoicer", " 1900 "]));

    assert!(!user.types("6").contains("the last fix"));
    assert!(user.presses(Key::End).contains("This is the last fix."));
    assert!(!user.presses(Key::Up).contains("the last fix"));
}

#[test]
fn a_weir_that_stops_answering_is_owned_up_to() {
    let mut user = User::watching(80, 24, shop);
    user.screen.receive(Err(anyhow!("it is gone")));
    assert!(user.sees().contains("out of date: it is gone"));
    user.screen.receive(Ok(scene::status(3, shop)));
    assert!(!user.sees().contains("out of date"));
}

#[test]
fn no_colour_leaves_none() {
    for has_colour in [true, false] {
        let mut user = User::watching(120, 30, shop);
        user.screen.has_colour = has_colour;
        user.sees();
        let cells = &user.terminal.backend().buffer().content;
        assert_eq!(cells.iter().any(|cell| cell.fg != Color::Reset), has_colour);
    }
}

#[test]
fn names_stay_text_in_every_view_at_any_size() {
    const NAME: &str = "a\x1b[2J\u{9b}\u{202e}\n注b";
    let hostile = |status: &mut Status, second| {
        shop(status, second);
        let mut json = serde_json::to_string(status).unwrap();
        for name in ["backfill", "invoicer", "orders", "billing", "kafka-1:9092", "zstd", "up"] {
            json = json.replace(&format!("{name:?}"), &serde_json::to_string(NAME).unwrap());
        }
        *status = serde_json::from_str(&json).unwrap();
        (status.findings[0].fix, status.findings[0].rule) = (NAME.repeat(50), NAME.into());
    };
    for (width, height) in [(200, 50), (80, 24), (40, 10), (14, 7), (2, 2), (0, 0)] {
        let mut user = User::watching(width, height, hostile);
        user.screen.wants_details = Some(true);
        for &view in View::value_variants() {
            user.screen.view = view;
            let screen = user.presses(Key::End);
            assert!(!screen.contains(['\x1b', '\u{9b}', '\u{202e}']));
            assert!(width < 80 || screen.contains("a�[2J���注"));
        }
    }
}
