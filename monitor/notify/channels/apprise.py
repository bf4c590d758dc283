"""Mail and the many other services that Apprise knows."""

from monitor.config.channels import AppriseSettings
from monitor.core.errors import UsageError
from monitor.notify.channels import text
from monitor.notify.channels.base import Channel, Message, NotSent, mute_logs


class Apprise(Channel):
    takes_updates = False

    def __init__(self, name: str, settings: AppriseSettings) -> None:
        import apprise

        mute_logs("apprise", "urllib3", "requests_oauthlib", "oauthlib")
        asset = apprise.AppriseAsset(async_mode=False)
        # One service a channel, or the retry for one that failed would repeat the message to the others.
        service = apprise.Apprise.instantiate(settings.url.get_secret_value().strip(), asset=asset)
        if service is None:
            raise UsageError(
                f"channels.{name}.url is not an address that Apprise knows; "
                "give one such as mailtos://USER:PASSWORD@example.com?to=oncall@example.com"
            )
        self._apprise = apprise.Apprise(service, asset=asset)

    def send(self, message: Message) -> None:
        notification = message.notification
        sent = self._apprise.notify(
            title=text.headline(notification, 200),
            body="\n".join(
                [
                    text.line(notification.alert["summary"]),
                    *text.details(notification),
                    *text.footer(notification),
                ]
            ),
            body_format="text",  # so that Apprise escapes it for a service that reads HTML or Markdown
            notify_type="success"
            if not notification.firing
            else "failure"
            if notification.urgent
            else "warning",
        )
        if not sent:
            raise NotSent("Apprise could not deliver it; `apprise -vv -b test URL` shows why")
