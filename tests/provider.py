"""An OpenID provider on loopback, which can change its mind about people."""

import base64
import http.server
import json
import threading
import time
import urllib.parse

from browser import Browser


class Provider(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        # By email. Anybody else is disabled.
        self.groups = {}
        self.nonce = None
        self.config = (
            f'[oidc]\nissuer = "{self.url}"\nclient_id = "tranche"\nadministrators = ["operators"]'
        )
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def sign_in(self, server, email):
        browser, answer = self.try_to_sign_in(server, email)
        return browser.keep_session(answer)

    def try_to_sign_in(self, server, email):
        browser = Browser(server)
        begun = browser.json("POST", "/v1/sign-in/provider")
        asked = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(begun["url"]).query))
        self.nonce = asked["nonce"]
        proof = {"code": email, "state": asked["state"], "verifier": begun["verifier"]}
        return browser, browser.send("POST", "/v1/sign-in", proof)


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self, body, status=200):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        url = self.server.url
        self.answer({"issuer": url, "authorization_endpoint": url, "token_endpoint": url})

    def do_POST(self):
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        form = dict(urllib.parse.parse_qsl(text))
        email = form.get("code") or form["refresh_token"]
        if email not in self.server.groups:
            return self.answer({"error": "invalid_grant"}, 400)
        claims = {"iss": self.server.url, "aud": "tranche", "exp": int(time.time()) + 60}
        claims |= {"sub": email, "email": email, "email_verified": True}
        groups = self.server.groups[email]
        # As Entra has it for somebody in over 200.
        claims |= {"_claim_names": {"groups": "src1"}} if groups is None else {"groups": groups}
        claims |= {"nonce": self.server.nonce} if "code" in form else {}
        payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
        return self.answer({"id_token": f"e30.{payload}.c2ln", "refresh_token": email})

    def log_message(self, *_):
        pass
