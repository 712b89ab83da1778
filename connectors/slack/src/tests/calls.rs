//! Whole calls, against a workspace before and after.

use super::*;
use crate::tools::Tool;
use attestor_sdk::Method;

const NOT_FOUND: &str = "other record_not_found";
const DUPLICATE: &str = "new record_matches ?duplicate_effect";

fn plain(ts: &str) -> Value {
    message(ts, json!({}))
}

fn post() -> Call {
    succeeded("slack_post_message", json!({"text": "hi"}))
}

fn reacted(name: &str, users: &[&str]) -> Value {
    message(OLD, json!({"reactions": [{"name": name, "users": users, "count": users.len()}]}))
}

#[test]
fn every_write_has_a_true_case_a_false_one_and_one_that_cannot_be_checked() {
    let (old, thumb) = (plain(OLD), reacted("+1", &["U1"]));
    let reaction = json!({"timestamp": OLD, "name": "+1"});
    for (verb, tool) in Tool::all() {
        let (arguments, before, after, if_true, if_false) = match tool {
            Tool::Post => (json!({"text": "hi"}), vec![], vec![plain(NEW)], NEW_MATCHES, NOT_FOUND),
            Tool::Schedule => {
                let due = NOW / 1000 + 900;
                (
                    json!({"text": "hi", "post_at": due}),
                    vec![],
                    vec![scheduled("Q1", "hi", due)],
                    NEW_MATCHES,
                    NOT_FOUND,
                )
            }
            Tool::Edit => {
                let edited = message(OLD, json!({"text": "bye", "edited": {"ts": NEW}}));
                let arguments = json!({"ts": OLD, "text": "bye"});
                (arguments, vec![old.clone()], vec![edited], NEW_MATCHES, DIFFERS)
            }
            Tool::Delete => {
                let (gone, stays) = ("new record_gone", "other record_still_present");
                (json!({"message_ts": OLD}), vec![old.clone()], vec![], gone, stays)
            }
            Tool::React => {
                (reaction.clone(), vec![old.clone()], vec![thumb.clone()], NEW_MATCHES, DIFFERS)
            }
            Tool::Unreact => {
                (reaction.clone(), vec![thumb.clone()], vec![old.clone()], NEW_MATCHES, DIFFERS)
            }
            Tool::OtherWrite | Tool::Read => {
                let call = succeeded(verb, json!({"text": "hi"}));
                assert_eq!(Slack::interpret(&call).writes, Some(tool != Tool::Read));
                assert_eq!(judge(&call, &[], &[plain(NEW)]), "?unknown_tool");
                continue;
            }
        };
        let call = by("U1", succeeded(verb, arguments));
        assert_eq!(judge(&call, &before, &after), if_true, "{verb}");
        assert_eq!(judge(&call, &before, &before), if_false, "{verb}");
        let mut outside = Stand::new(|_: &Request| refusal("not_in_channel"));
        assert_eq!(gist::<Slack>(&call, None, &mut outside), "?access_denied pending", "{verb}");
    }
}

#[test]
fn each_server_names_the_message_in_its_own_way() {
    for output in [
        json!({"ok": true, "channel": "C1", "ts": NEW}),
        json!({"message_context": {"message_ts": NEW, "channel_id": "C1"}}),
        json!(format!("Successfully posted message to channel C1 in thread {OLD} (ts={NEW})")),
        json!(format!("MsgID,UserID,Text\n{NEW},U1,hi\n")),
    ] {
        let arguments = json!({"channel_id": "C1", "payload": "hi"});
        let call = action("conversations_add_message", arguments, Outcome::Success, output);
        assert_eq!(Slack::interpret(&call).locators, [format!("C1/{NEW}")]);
    }
}

#[test]
fn a_message_that_the_tool_does_not_name_is_looked_for() {
    let hidden = json!({"ok": false, "error": "missing_scope"});
    let posted = |text: &str, user: &str| vec![message(NEW, json!({"text": text, "user": user}))];
    for (output, after, expected) in [
        (hidden.clone(), vec![], "failure other record_not_found"),
        (json!({"error": "Missing arguments"}), vec![], "failure other record_not_found"),
        (hidden.clone(), posted("it is done", "U1"), "failure new record_matches"),
        (hidden.clone(), posted("it is done", "U2"), "failure other record_not_found"),
        (hidden.clone(), posted("lunch?", "U1"), "failure other record_not_found"),
        (hidden, posted("it is", "U1"), "failure ?record_not_located"),
        (json!("MsgID,UserID,Text\n"), posted("it is done", "U1"), NEW_MATCHES),
        (json!("MsgID,UserID,Text\n"), vec![], NOT_FOUND),
    ] {
        let arguments = json!({"channel_id": "C1", "text": "it is done"});
        let call = by("U1", action("slack_post_message", arguments, Outcome::Success, output));
        let before = look_before(&call, &[]);
        let judged_after = |seconds: i64| {
            let mut call = call.clone();
            call.now += seconds * 1000;
            gist::<Slack>(
                &call,
                before.as_deref(),
                &mut Stand::new(|it: &Request| answer(&after, it)),
            )
        };
        assert_eq!(judged_after(30), expected, "{after:?}");
        if expected.ends_with(NOT_FOUND) {
            assert_eq!(judged_after(29), expected.replace(NOT_FOUND, "?not_settled pending"));
        }
    }
}

#[test]
fn the_history_stands_in_where_replies_are_refused() {
    let mut call = succeeded("slack_post_message", json!({"text": "hi", "unfurl_app_links": true}));
    for (stored, later, expected) in [
        (vec![plain(NEW)], 0, NEW_MATCHES),
        (vec![], 0, "?not_settled pending"),
        (vec![], 30_000, NOT_FOUND),
    ] {
        call.now = NOW + later;
        let mut host =
            Stand::new(|it: &Request| match it.path.starts_with("/conversations.history") {
                true => answer(&stored, it),
                false => refusal("not_allowed_token_type"),
            });
        assert_eq!(gist::<Slack>(&call, None, &mut host), expected);
    }
}

#[test]
fn a_message_that_was_there_or_is_anothers_is_not_credited() {
    assert_eq!(judge(&post(), &[plain(NEW)], &[plain(NEW)]), "other record_preexisted");
    assert_eq!(judge(&by("U2", post()), &[], &[plain(NEW)]), DIFFERS);
}

#[test]
fn a_duplicate_has_the_same_author_text_and_place() {
    let between = message("1700000050.000000", json!({"text": "on another page"}));
    for (earlier, expected) in [
        (plain(OLD), DUPLICATE),
        (message(OLD, json!({"user": "U2"})), NEW_MATCHES),
        (message(OLD, json!({"text": "hi!"})), NEW_MATCHES),
        (message(OLD, json!({"thread_ts": "1600000000.000000"})), NEW_MATCHES),
        (plain("1699999000.000100"), NEW_MATCHES),
    ] {
        let all = [earlier, between.clone(), plain(NEW)];
        assert_eq!(judge(&post(), &all[..2], &all), expected, "{}", all[0]);
    }
    let reply = |ts| message(ts, json!({"thread_ts": OLD}));
    let call = succeeded("slack_reply_to_thread", json!({"text": "hi", "thread_ts": OLD}));
    let all = [reply(OLD), reply("1700000050.000000"), reply(NEW)];
    assert_eq!(judge(&call, &all[..2], &all), DUPLICATE);
    assert_eq!(judge(&call, &all[..1], &[reply(OLD), reply(NEW)]), NEW_MATCHES);
}

#[test]
fn a_reply_must_be_in_its_thread() {
    let sibling = "1700000050.000000";
    let thread = [plain(OLD), message(sibling, json!({"thread_ts": OLD, "user": "U2"}))];
    let inside = json!({"thread_ts": OLD});
    let broadcast = json!({"thread_ts": OLD, "subtype": "thread_broadcast"});
    for (mut arguments, stored, expected) in [
        (inside.clone(), inside.clone(), NEW_MATCHES),
        (json!({"thread_ts": 1_700_000_000.000_1}), inside.clone(), NEW_MATCHES),
        (json!({"thread_ts": sibling}), inside.clone(), NEW_MATCHES),
        (inside.clone(), json!({"user": "U3"}), DIFFERS),
        (inside.clone(), json!({"thread_ts": "1600000000.000000"}), DIFFERS),
        (json!({}), inside.clone(), DIFFERS),
        (json!({"thread_ts": "1700000000000100"}), json!({"user": "U3"}), DIFFERS),
        (json!({"thread_ts": "17"}), json!({"thread_ts": "17"}), "?not_comparable"),
        (json!({"thread_ts": OLD, "reply_broadcast": true}), broadcast.clone(), NEW_MATCHES),
        (json!({"thread_ts": OLD, "reply_broadcast": true}), inside.clone(), DIFFERS),
        (inside.clone(), broadcast, DIFFERS),
        (json!({"thread_ts": OLD, "icon_emoji": ":x:"}), inside, "?argument_not_checked"),
    ] {
        arguments["text"] = "hi".into();
        let after = [&thread[..], &[message(NEW, stored)]].concat();
        let call = succeeded("chat.postMessage", arguments.clone());
        assert_eq!(judge(&call, &thread, &after), expected, "{arguments} {}", after[2]);
    }
}

#[test]
fn the_reported_channel_must_be_the_one_that_was_given() {
    for (requested, reported, expected) in [
        ("#general", "C1", NEW_MATCHES),
        ("general", "", NEW_MATCHES),
        ("U7", "D1", NEW_MATCHES),
        ("@ada", "D1", NEW_MATCHES),
        ("C2", "C1", NOT_FOUND),
        ("#random", "C1", NOT_FOUND),
        ("#secret", "C1", "?channel_unresolved"),
        ("U8", "D1", "?channel_unresolved"),
        ("@bob", "D1", "?channel_unresolved"),
        ("C9", "C9", "?access_denied pending"),
    ] {
        let (arguments, output) =
            (json!({"channel": requested, "text": "hi"}), json!({"channel": reported, "ts": NEW}));
        let call = action("chat.postMessage", arguments, Outcome::Success, output);
        assert_eq!(judge(&call, &[], &[plain(NEW)]), expected, "{requested}");
    }
}

#[test]
fn a_deleted_parent_leaves_a_tombstone() {
    let tombstone = [message(OLD, json!({"subtype": "tombstone"}))];
    let call = succeeded("chat.delete", json!({"ts": OLD}));
    assert_eq!(judge(&call, &[plain(OLD)], &tombstone), "new record_gone");
    let call = succeeded("chat.delete", json!({"ts": OLD, "with_replies": true}));
    assert_eq!(judge(&call, &[plain(OLD)], &tombstone), "?unknown_tool");
}

#[test]
fn absence_needs_the_history_to_agree() {
    let mut host = Stand::new(|it: &Request| match it.path.contains("replies") {
        true => refusal("thread_not_found"),
        false => answer(&[plain(NEW)], it),
    });
    assert_eq!(gist::<Slack>(&post(), None, &mut host), "?absence_unproven");
}

#[test]
fn a_reaction_must_be_the_tools_own() {
    let call = |verb, name| succeeded(verb, json!({"timestamp": OLD, "emoji": name}));
    let (add, remove) = (call("reactions_add", ":thumbsup:"), call("reactions_remove", "+1"));
    let (theirs, both) = (reacted("+1", &["U2"]), reacted("+1", &["U2", "U1"]));
    let cut = message(OLD, json!({"reactions": [{"name": "+1", "users": ["U2"], "count": 60}]}));
    for (call, before, after, expected) in [
        (add.clone(), &plain(OLD), &theirs, NEW_MATCHES),
        (add.clone(), &theirs, &both, "intended record_matches"),
        (add.clone(), &theirs, &theirs, "?author_unknown"),
        (by("U1", add.clone()), &theirs, &theirs, DIFFERS),
        (by("U1", add.clone()), &cut, &cut, "?author_unknown"),
        (add.clone(), &plain(OLD), &reacted("eyes", &["U1"]), DIFFERS),
        (add, &plain(OLD), &reacted("our_own_yes", &["U1"]), UNCLEAR),
        (remove.clone(), &both, &theirs, "intended record_matches"),
        (remove.clone(), &both, &both, "?author_unknown"),
        (by("U1", remove), &both, &both, DIFFERS),
    ] {
        let (before, after) = ([before.clone()], [after.clone()]);
        assert_eq!(judge(&call, &before, &after), expected, "{before:?} {after:?}");
    }
}

#[test]
fn a_limit_of_one_call_a_minute_is_not_waited_out() {
    let limited =
        || Response { headers: vec![("retry-after".into(), "50".into())], ..response(429, "") };
    for (is_open, expected) in [
        ("/reactions.get", "new record_matches ?duplicates_not_checked pending"),
        ("/none", "?rate_limited pending"),
    ] {
        let mut methods = Vec::new();
        let mut host = Stand::new(|it: &Request| {
            methods.push(it.path.split('?').next().unwrap().to_owned());
            if it.path.starts_with(is_open) { answer(&[plain(NEW)], it) } else { limited() }
        });
        assert_eq!(gist::<Slack>(&post(), None, &mut host), expected);
        assert_eq!(methods[..2], ["/conversations.replies", "/reactions.get"]);
        assert!(methods.len() <= 3, "{methods:?}");
    }
}

#[test]
fn a_target_that_refuses_get_is_asked_by_post() {
    for status in [404, 405] {
        let mut methods = Vec::new();
        let mut host = Stand::new(|it: &Request| {
            methods.push(it.method);
            if it.method == Method::Get { response(status, "") } else { answer(&[plain(NEW)], it) }
        });
        assert_eq!(gist::<Slack>(&post(), None, &mut host), NEW_MATCHES);
        assert_eq!(methods, [Method::Get, Method::Post, Method::Post]);
    }
}

#[test]
fn a_reply_that_is_not_an_answer_never_shows_a_message_gone() {
    let call = succeeded("chat.delete", json!({"ts": OLD}));
    let endless = json!({"ok": true, "messages": [], "response_metadata": {"next_cursor": "a"}});
    for (reply, expected) in [
        (response(404, "{}"), "?unreadable_reply"),
        (response(200, "{}"), "?unreadable_reply"),
        (response(200, json!({"ok": true})), "?unreadable_reply"),
        (response(200, json!({"ok": true, "messages": [], "has_more": true})), "?unreadable_reply"),
        (response(200, endless), "?list_too_long"),
        (refusal("missing_scope"), "?access_denied pending"),
        (refusal("ratelimited"), "?rate_limited pending"),
        (refusal("fatal_error"), "?target_error pending"),
    ] {
        let before = look_before(&call, &[plain(OLD)]);
        let mut host = Stand::new(|_: &Request| reply.clone());
        assert_eq!(gist::<Slack>(&call, before.as_deref(), &mut host), expected);
    }
}

#[test]
fn an_author_is_a_users_id() {
    let check = |author| Slack::check_settings(&by(author, post()).settings);
    assert!(check("U012AB3CD").is_ok() && check("@ada").is_err());
}

#[test]
fn with_no_author_a_strangers_reaction_counts_only_right_after_a_success() {
    let arguments = json!({"channel_id": "C1", "timestamp": OLD, "name": "+1"});
    for (outcome, user, later, expected) in [
        (Outcome::Failure, "U2", 0, "?author_unknown"),
        (Outcome::Unknown, "U2", 0, "?author_unknown"),
        (Outcome::Success, "U2", 600_000, "?author_unknown"),
        (Outcome::Success, "U2", 1000, NEW_MATCHES),
        (Outcome::Unknown, "U1", 600_000, NEW_MATCHES),
    ] {
        let mut call = action("reactions_add", arguments.clone(), outcome, json!("?"));
        let (before, after) = (look_before(&call, &[plain(OLD)]), [reacted("+1", &[user])]);
        call.now += later;
        let mut host = Stand::new(|it: &Request| answer(&after, it));
        assert_eq!(gist::<Slack>(&call, before.as_deref(), &mut host), expected, "{outcome:?}");
    }
}

#[test]
fn with_no_author_a_strangers_short_message_counts_only_right_after_a_success() {
    let (late, long) =
        ("1700000900.000100", "The release of the billing service is out in all regions");
    for (outcome, ts, user, text, expected) in [
        (Outcome::Failure, NEW, "U2", "ok", "?author_unknown"),
        (Outcome::Unknown, NEW, "U2", "ok", "?author_unknown"),
        (Outcome::Success, late, "U2", "ok", "?author_unknown"),
        (Outcome::Success, NEW, "U2", "ok", NEW_MATCHES),
        (Outcome::Failure, NEW, "U1", "ok", NEW_MATCHES),
        (Outcome::Failure, NEW, "U2", long, NEW_MATCHES),
    ] {
        let arguments = json!({"channel_id": "C1", "text": text});
        let call = action("slack_post_message", arguments, outcome, json!("?"));
        let after = [message(ts, json!({"user": user, "text": text}))];
        assert_eq!(judge(&call, &[], &after), expected, "{outcome:?} {after:?}");
    }
}
