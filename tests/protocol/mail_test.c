#include "protocol/web.h"

#define SMTP(...) TALK("smtp", 25, SERVER("220 h\r\n"), __VA_ARGS__)
#define POP3(...) TALK("pop3", 110, SERVER("+OK\r\n"), __VA_ARGS__)
#define IMAP(...) TALK("imap", 143, SERVER("* OK\r\n"), __VA_ARGS__)
#define MAIL(text) SMTP(CLIENT("DATA\r\n"), SERVER("354 go\r\n"), CLIENT(text "\r\n.\r\n"))
#define SMALL_MAIL "Content-Type: a/b; name=n\r\n\r\nfile" /* 33 bytes */
#define CLIENT_HELLO CLIENT("\x16\x03\x01\x00\x30\x01\x00\x00\x2c\x03\x03")

#define assert_ends_as(talk, name) assert_string_equal(recorded_outcome(talk)->protocol, name)

static void probing(void **state)
{
	assert_string_equal(probed(ON_TCP, 25, TO_CLIENT, SPAN("220 h")), "smtp");
	assert_string_equal(probed(ON_TCP, 1, TO_CLIENT, SPAN("220 ftp.example ESMTP\r\n")), "smtp");
	assert_string_equal(probed(ON_TCP, 1, TO_CLIENT, SPAN("220 smtp.example FTP\r\n")), "ftp");
	assert_string_equal(probed(ON_TCP, 1, TO_SERVER, SPAN("ehlo h\r\n")), "smtp");
	assert_string_equal(probed(ON_TCP, 1, TO_CLIENT, SPAN("+OK\r\n")), "pop3");
	assert_string_equal(probed(ON_TCP, 110, TO_SERVER, SPAN("USER u\r\n")), "pop3");
	assert_string_equal(probed(ON_TCP, 1, TO_CLIENT, SPAN("* OK\r\n")), "imap");
}

static void nested_parts_and_encodings(void **state)
{
	const struct conversation *talk =
		MAIL("Content-Type: multipart/mixed;\r\n\tboundary=\"a\"\r\n\r\npreamble\r\n"
		     "--a\r\nContent-Type: multipart/related; boundary=a-1\r\n\r\n"
		     "--a-1\r\nContent-Transfer-Encoding: "
		     "quoted-printable\r\n\r\nq=3D=\r\nr=zz\r\n--a-1--\r\nepilogue\r\n"
		     "--a\r\nContent-Type: message/rfc822\r\n\r\nContent-Disposition: attachment; "
		     "filename=\"x.exe\"\r\n"
		     "Content-Transfer-Encoding: BASE64\r\n\r\nTV\r\nqQ!YQ==Yg\r\n"
		     "--a\r\nno headers\r\n..dot\r\n--a--");
	assert_field(talk, "file.data", "q=r=zz|MZ\\x90ab|no headers" CRLF ".dot");
	assert_field(talk, "file.name", "x.exe");
}

static void a_message_labelled_as_encoded(void **state)
{
#define ENCODED_MESSAGE "Content-Type: message/rfc822\r\nContent-Transfer-Encoding: base64\r\n\r\n"
	assert_field(MAIL(ENCODED_MESSAGE SMALL_MAIL), "file.data", "file" CRLF);
	assert_field(MAIL(ENCODED_MESSAGE "YWJj"), "file.data", "abc");
}

static void plain_text_is_no_file(void **state)
{
	assert_field(MAIL("Subject: s\r\n\r\ntext"), "file.data", "");
}

static void commands_resume_after_mail(void **state)
{
	const struct conversation *talk =
		SMTP(CLIENT("MAIL FROM:<a>\r\nDATA\r\n"), SERVER("250 ok\r\n554 no\r\n"), CLIENT("DATA\r\n"),
		     SERVER("354 go\r\n"), CLIENT("RSET\r\n.\r\nQUIT\r\n"));
	assert_field(talk, "smtp.command", "MAIL|DATA|DATA|QUIT");
	assert_field(talk, "smtp.command_data", "FROM:<a>");
}

static void chunked_mail(void **state)
{
	const struct conversation *talk = SMTP(CLIENT("BDAT 33\r\n" SMALL_MAIL "BDAT 1 LAST\r\n!QUIT\r\n"));
	assert_field(talk, "file.data", "file!");
	assert_field(talk, "smtp.command", "BDAT|BDAT|QUIT");
}

static void pop3_retrieval(void **state)
{
	assert_field(POP3(SERVER("+OK\r\n1 33\r\n.\r\n+OK\r\n" SMALL_MAIL "\r\n.\r\n+OK\r\n")), "file.data",
		     "file" CRLF);
}

static void imap_literals(void **state)
{
	assert_field(IMAP(SERVER("* 1 FETCH (BODY[] {33}\r\n" SMALL_MAIL ")\r\n")), "file.data", "file");
	assert_field(IMAP(CLIENT("a APPEND x {999}\r\n"), SERVER("a NO\r\n"),
			  CLIENT("b APPEND x {33+}\r\n" SMALL_MAIL "\r\n")),
		     "file.data", "file");
}

static void tls_starts_only_when_accepted(void **state)
{
	assert_ends_as(SMTP(CLIENT("STARTTLS\r\n"), SERVER("220 go\r\n"), CLIENT_HELLO), "tls");
	assert_ends_as(SMTP(CLIENT("STARTTLS\r\n"), SERVER("454 no\r\n"), CLIENT_HELLO), "smtp");
	assert_ends_as(TALK("smtp", 25, CLIENT("STARTTLS\r\n"), SERVER("220 greeting\r\n")), "smtp");
	assert_ends_as(POP3(CLIENT("STLS\r\n"), SERVER("+OK\r\n"), CLIENT_HELLO), "tls");
	assert_ends_as(POP3(CLIENT("NOOP\r\nSTLS\r\n"), SERVER("+OK\r\n-ERR\r\n"), CLIENT_HELLO), "pop3");
	assert_ends_as(IMAP(CLIENT("a STARTTLS\r\n"), SERVER("a OK\r\n"), CLIENT_HELLO), "tls");
	assert_ends_as(IMAP(CLIENT("a NOOP\r\nb STARTTLS\r\n"), SERVER("a OK\r\nb NO\r\n"), CLIENT_HELLO),
		       "imap");
}

#define MAIL_OF(...) SMTP(CLIENT("DATA\r\n"), SERVER("354 go\r\n"), __VA_ARGS__, CLIENT("\r\n.\r\n"))
#define MANY(text, times)                                                                                    \
	{                                                                                                    \
		TO_SERVER, repeated(SPAN(text), times)                                                       \
	}

static void long_headers_are_a_limit_only_where_they_matter(void **state)
{
	const struct conversation *talk =
		MAIL_OF(CLIENT("To: a"), MANY(",\r\n someone@example.org", 2000), CLIENT("\r\nCc: a"),
			MANY(", someone@example.org", 2000), CLIENT("\r\n" SMALL_MAIL));
	assert_field(talk, "file.data", "file" CRLF);
	assert_false(recorded_outcome(talk)->uninspected);
	assert_true(recorded_outcome(MAIL_OF(CLIENT("Content-Type: a/b"), MANY(";\r\n some=parameter", 2000)))
			    ->uninspected);
	assert_true(recorded_outcome(MAIL_OF(CLIENT("Content-Type: a/b"), MANY("; some=parameter", 3000)))
			    ->uninspected);
}

static void names_are_whole(void **state)
{
	assert_string_equal(recorded(MAIL_OF(CLIENT("Content-Type: a/b; name="), MANY("x", 900),
					     CLIENT(".exe\r\n\r\nfile")),
				     "file.name") +
				    900,
			    ".exe");
	assert_field(MAIL("Content-Type: multipart/mixed; boundary*1=b; boundary*0=a\r\n\r\n--ab\r\n"
			  "Content-Disposition: attachment; filename*0*=x.e; "
			  "filename*1=\"xe\"\r\n\r\nfile\r\n--ab--"),
		     "file.name", "x.exe");
}

static void a_dot_that_servers_read_differently(void **state)
{
	assert_true(recorded_outcome(MAIL("Subject: s\r\n\r\ntext\n.\n--boundary"))->uninspected);
	assert_false(recorded_outcome(SMTP(CLIENT("DATA\n"), SERVER("354 go\r\n"), CLIENT("text\n.\nQUIT\n")))
			     ->uninspected);
}

static void a_long_imap_line_keeps_its_literal(void **state)
{
	const struct conversation *talk =
		IMAP(SERVER("* 1 FETCH ("), { TO_CLIENT, repeated(SPAN("12345 "), 25000) },
		     SERVER("BODY[] {33}\r\n" SMALL_MAIL ")\r\n"));
	assert_field(talk, "file.data", "file");
	assert_false(recorded_outcome(talk)->uninspected);
}

static void the_envelope_headers_and_links_are_fields(void **state)
{
	const struct conversation talk = {
		"smtp", ON_TCP, 25,
		TURNS(SERVER("220 hi\r\n"),
		      CLIENT("EHLO me\r\nMAIL FROM:<a@b> SIZE=9\r\nRCPT TO:<c@d>\r\nrcpt to: "
			     "e@f\r\nDATA\r\n"),
		      SERVER("250 a\r\n250 b\r\n250 c\r\n250 d\r\n354 go\r\n"),
		      CLIENT("Received: one\r\n\tmore\r\nReceived: two\r\nTo: \"D, C\" <c@d>, "
			     "e@f\r\nSubject: Hi\r\n"
			     "Content-Type: "
			     "multipart/mixed;\r\nboundary=b\r\n\r\n--b\r\nContent-Transfer-Encoding: "
			     "quoted-printable\r\n\r\n"
			     "<HTTP://A.exam=\r\nple/x> ftp://no http://b.example\r\n--b\r\n"
			     "Content-Type: text/plain; "
			     "name=n.txt\r\n\r\nhttp://attached\r\n--b--\r\n.\r\nQUIT\r\n"))
	};

	assert_string_equal(recorded(&talk, "smtp.helo"), "me");
	assert_string_equal(recorded(&talk, "smtp.mail_from"), "<a@b>");
	assert_string_equal(recorded(&talk, "smtp.rcpt_to"), "<c@d>|e@f");
	assert_string_equal(recorded(&talk, "email.received"), "onemore|two");
	assert_string_equal(recorded(&talk, "email.url"), "a.example/x|b.example");
	assert_string_equal(
		logged(&talk, 1),
		"{'smtp':{'helo':'me','mail_from':'<a@b>','rcpt_to':['<c@d>','e@f']},"
		"'email':{'status':'PARSE_DONE','to':['\\'D, C\\' <c@d>','e@f'],'subject':'Hi',"
		"'attachment':['n.txt'],'url':['b.example','a.example/x']}}\n{'smtp':{'helo':'me'}}\n");
}

static void smtp_reports_what_is_out_of_turn_or_malformed(void **state)
{
	const struct conversation talk = {
		"smtp", ON_TCP, 25,
		TURNS(SERVER("220 hi\r\nwhat\r\n250 unasked\r\n"), CLIENT("STARTTLS\r\n"),
		      SERVER("454 no\r\n"), CLIENT("MAIL x\r\nDATA\r\n"), SERVER("501 no\r\n503 no\r\n"),
		      CLIENT("DATA\r\n"), SERVER("354 go\r\n"),
		      CLIENT("Content-Transfer-Encoding: base64\r\n\r\nab*d\r\n.\r\n"))
	};

	assert_string_equal(logged(&talk, 0),
			    "INVALID_REPLY\nUNABLE_TO_MATCH_REPLY_WITH_REQUEST\nTLS_REJECTED\n"
			    "UNPARSABLE_CONTENT\nDATA_COMMAND_REJECTED\nMIME_INVALID_BASE64\n"
			    "{'smtp':{},'email':{'status':'PARSE_DONE'}}\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(probing),
		cmocka_unit_test(nested_parts_and_encodings),
		cmocka_unit_test(a_message_labelled_as_encoded),
		cmocka_unit_test(plain_text_is_no_file),
		cmocka_unit_test(commands_resume_after_mail),
		cmocka_unit_test(chunked_mail),
		cmocka_unit_test(pop3_retrieval),
		cmocka_unit_test(imap_literals),
		cmocka_unit_test(tls_starts_only_when_accepted),
		cmocka_unit_test(long_headers_are_a_limit_only_where_they_matter),
		cmocka_unit_test(names_are_whole),
		cmocka_unit_test(a_dot_that_servers_read_differently),
		cmocka_unit_test(a_long_imap_line_keeps_its_literal),
		cmocka_unit_test(the_envelope_headers_and_links_are_fields),
		cmocka_unit_test(smtp_reports_what_is_out_of_turn_or_malformed),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
