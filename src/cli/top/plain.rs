//! The report for a pipe, or for `--once`: no colour, no pictures, and nothing cut or wrapped.

use super::activity::Activity;
use super::summary;
use super::verdict::{Verdict, verdicts};
use super::views::{self, Choice, Look, View};
use crate::cli::text::{Line, lay_out};

/// Its parts are divided by blank lines.
pub(super) fn report(activity: &Activity, view: Option<View>, choice: &Choice) -> String {
    let header = vec![summary::title(activity, usize::MAX), summary::totals(activity, 0)];
    let verdicts = match view {
        Some(View::Verdicts) => views::all_verdicts(activity, choice),
        _ => verdicts(activity),
    };
    let mut said: Vec<_> = verdicts.iter().flat_map(Verdict::lines).collect();
    if said.is_empty() {
        said.push(match view {
            Some(view @ View::Verdicts) => view.when_empty(activity, choice),
            _ => summary::all_clear(activity),
        });
    }

    let table = |view: View, choice: &Choice| {
        view.sheet(activity, choice, Look::Plain, None).map(|sheet| lay_out(sheet.columns))
    };
    let tables = match view {
        Some(view) => [table(view, choice), None],
        None => {
            let unfiltered = Choice { filter: String::new(), ..*choice };
            [table(View::Brokers, &unfiltered), table(View::Connections, choice)]
        }
    };
    let text = |lines: Vec<Line>| -> String {
        lines.into_iter().map(|line| line.render(usize::MAX, false) + "\n").collect()
    };
    let parts = [header, said].into_iter().chain(tables.into_iter().flatten());
    parts.map(text).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::top::scene::{self, has_line};
    use crate::cli::top::views::Order;

    fn report_of(view: Option<View>, filter: &str) -> String {
        let choice = Choice { order: Order::Bytes, filter: filter.into() };
        report(&scene::activity(scene::shop), view, &choice)
    }

    #[test]
    fn without_a_view_it_has_the_parts_and_columns_that_scripts_know() {
        let report = report_of(None, "");
        let parts: Vec<_> = report.split("\n\n").collect();
        let titles = |part: &str| -> String {
            let titles = part.lines().next().unwrap().split("  ").map(str::trim);
            titles.filter(|title| !title.is_empty()).collect::<Vec<_>>().join(",")
        };
        assert_eq!(parts.len(), 4);
        assert_eq!(
            titles(parts[2]),
            "BROKER,ADDRESS,PORT,HEALTH,CONNECTIONS,REQ/S,REPLY,OLDEST,QUEUE,PRODUCE BUDGET"
        );
        assert_eq!(
            titles(parts[3]),
            "CLIENT,SOFTWARE,PEER,BROKER,REQ/S,SENDS,RECEIVES,IN FLIGHT,BYTES,LAG,PAUSED"
        );
    }

    #[test]
    fn like_connections_are_one_row_with_their_sum() {
        let report = report_of(Some(View::Clients), "BACKFILL");
        let rows: Vec<_> = report.split("\n\n").nth(2).unwrap().lines().skip(1).collect();
        assert!(rows.len() == 1 && has_line(rows[0], &["backfill", " 2 ", " 800 ", "6.0 MiB/s"]));
    }

    #[test]
    fn every_view_is_plain() {
        for (view, words) in [
            (View::Clients, &["checkout", " 20 ", "producer-churn"][..]),
            (View::Topics, &["orders", "6.0 MiB/s", "zstd", " 120 ", " 1900 "]),
            (View::Groups, &["billing", " 120 ", " 1900 ", "stuck-consumer"]),
            (View::Brokers, &["kafka-2:9092", "up"]),
            (View::Connections, &["backfill", "90% requests_in_flight"]),
            (View::Verdicts, &["ENDED", "metadata-storm", "until 2026-01-05T09:14:00Z"]),
        ] {
            let report = report_of(Some(view), "");
            assert!(has_line(&report, words), "{report}");
            assert!(!report.contains(['\x1b', '█', '░', '…']), "{report}");
        }
    }

    #[test]
    fn a_filter_that_matches_no_verdict_is_no_clean_bill() {
        let report = report_of(Some(View::Verdicts), "nobody");
        assert!(report.ends_with("\nNothing matches the filter\n"), "{report}");
    }
}
